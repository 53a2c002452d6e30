//! The live view on a terminal, which is put back as it was however the view ends.

use std::io::{self, IsTerminal, Read, Stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Paragraph, RenderDirection, Row, Sparkline, Table};
use ratatui::{Frame, Terminal};
use vramark_core::Nanos;
use vramark_core::recording::Owner;
use vramark_core::words::{known, printable};

use super::alerts::Alert;
use super::live::{Gpu, Live, Process};
use super::origins::{Described, describe};

/// A chart needs its frame, its figures and two rows.
const LEAST_CHART: u16 = 5;
const MOST_CHART: u16 = 14;
const MOST_ALERTS: usize = 4;
/// q, Ctrl-C, Ctrl-D and Ctrl-\.
const QUIT_KEYS: &[u8] = b"qQ\x03\x04\x1c";

pub struct Screen {
    terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    quit: Arc<AtomicBool>,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        // Its own clean-up would print a complaint on a terminal that has hung up.
        let terminal = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        let screen = Self { terminal, quit: Arc::default() };
        execute!(io::stdout(), EnterAlternateScreen)?;
        if io::stdin().is_terminal() {
            enable_raw_mode()?;
            let quit = screen.quit.clone();
            vramark_probe::spawn("vramark-keys", move || {
                // The end of the input quits too.
                io::stdin().lock().bytes().map_while(Result::ok).find(|key| QUIT_KEYS.contains(key));
                quit.store(true, Ordering::Relaxed);
            })?;
        }
        Ok(screen)
    }

    pub fn wants_to_quit(&self) -> bool {
        self.quit.load(Ordering::Relaxed)
    }

    pub fn draw(&mut self, live: &Live, alerts: &[Alert]) -> io::Result<()> {
        self.terminal.draw(|frame| page(frame, live, alerts)).map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = disable_raw_mode();
        let _ = execute!(io::stdout(), LeaveAlternateScreen, Show);
    }
}

fn page(frame: &mut Frame, live: &Live, alerts: &[Alert]) {
    let gpus = live.in_order();
    let count = gpus.len().max(1) as u16;
    let alert_rows = alerts.len().min(MOST_ALERTS) as u16;
    let height = frame.area().height.saturating_sub(1 + alert_rows);
    let processes = gpus.iter().map(|gpu| gpu.processes.len()).sum::<usize>().min(usize::from(height / 3)) as u16;
    let each = match (height.saturating_sub(processes + 1) / count).min(MOST_CHART) {
        ..LEAST_CHART => 1,
        rows => rows,
    };
    let parts = [1, alert_rows, each * count].map(Constraint::Length).into_iter().chain([Constraint::Fill(1)]);
    let [top, banner, middle, bottom] = Layout::vertical(parts).areas(frame.area());
    let elapsed = if live.elapsed < Nanos::secs(120) {
        format!("{:.0} s", live.elapsed.seconds())
    } else {
        live.elapsed.to_string()
    };
    frame.render_widget(
        Line::from(vec!["vramark".bold(), format!("  {}  {elapsed}  ", live.name).into(), "q to stop".dim()]),
        top,
    );
    let alerts: Vec<Line> = alerts.iter().map(|alert| Line::from(alert.text.as_str())).collect();
    frame.render_widget(Paragraph::new(alerts).red().bold(), banner);
    for (gpu, &area) in
        gpus.iter().zip(Layout::vertical(vec![Constraint::Length(each); gpus.len()]).split(middle).iter())
    {
        if each == 1 {
            let [label, chart, figures] = Layout::horizontal([
                Constraint::Length(gpu.label().len() as u16),
                Constraint::Length(12),
                Constraint::Fill(1),
            ])
            .spacing(1)
            .areas(area);
            frame.render_widget(gpu.label(), label);
            frame.render_widget(history(gpu, live.attached), chart);
            frame.render_widget(gpu.figures(live.attached), figures);
        } else {
            panel(frame, gpu, live.attached, area);
        }
    }
    frame.render_widget(process_table(&gpus, bottom.height), bottom);
}

/// The program's memory where it is known, and otherwise the card's, up to the card's size. Now is on the right.
fn history(gpu: &Gpu, attached: bool) -> Sparkline<'static> {
    let figure = if attached && gpu.tree.peak.is_some() { &gpu.tree } else { &gpu.card };
    let top = gpu.identity.total.or(figure.peak).unwrap_or_default();
    let newest_first = figure.history.iter().rev().map(|bytes| bytes.map(|bytes| bytes.0));
    Sparkline::default()
        .data(newest_first)
        .direction(RenderDirection::RightToLeft)
        .max(top.0)
        .style(Style::new().cyan())
}

fn panel(frame: &mut Frame, gpu: &Gpu, attached: bool, area: Rect) {
    let name = printable(gpu.identity.name.as_deref().unwrap_or_default());
    let size = gpu.identity.total.map(|total| format!(" {total} ")).unwrap_or_default();
    let block = Block::bordered().border_style(Style::new().dim()).title_style(Style::new().not_dim());
    let block = block.title(format!(" {}  {name} ", gpu.label())).title(Line::from(size).right_aligned());
    let [figures, chart] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(block.inner(area));
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(gpu.figures(attached)), figures);
    frame.render_widget(history(gpu, attached), chart);
}

fn process_table(gpus: &[&Gpu], height: u16) -> Table<'static> {
    let mut all: Vec<_> = gpus.iter().flat_map(|gpu| gpu.processes.iter().map(move |process| (gpu, process))).collect();
    all.sort_by_key(|(_, Process { entry, .. })| (entry.owner != Owner::Tree, std::cmp::Reverse(entry.bytes)));
    all.truncate(height.into());
    let described: Vec<Described> = all.iter().map(|(_, process)| describe(&process.entry)).collect();
    let label_width = gpus.iter().map(|gpu| gpu.label().len()).max().unwrap_or(0) as u16;
    let user_width = described.iter().map(|each| Line::from(each.user.as_str()).width()).fold("user".len(), usize::max);
    let rows =
        all.into_iter().zip(described).map(|((gpu, Process { entry, peak }), Described { user, age, command })| {
            let row =
                Row::new([gpu.label(), entry.pid.to_string(), known(entry.bytes), known(*peak), user, age, command]);
            if entry.owner == Owner::Tree { row.bold() } else { row }
        });
    let widths = [label_width + 1, 8, 9, 9, user_width as u16 + 1, 8].map(Constraint::Length);
    Table::new(rows, widths.into_iter().chain([Constraint::Fill(1)]))
        .header(Row::new(["", "PID", "memory", "peak", "user", "age", "command"]).dim())
}
