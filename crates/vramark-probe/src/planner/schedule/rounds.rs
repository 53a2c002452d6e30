//! Rounds of card readings: when the next is due, and which readings are left to other samplers.

use vramark_core::Nanos;
use vramark_core::recording::USUAL_LAG;

use super::Planner;
use crate::planner::peers::Role;
use crate::planner::step::Call;
use crate::planner::time_budget::period_for_rounds;

/// An edge that does not read a GPU needs a reading of it that is at most this old.
const YOUNG_READING_ELSEWHERE: Nanos = Nanos::millis(20);
/// A follower reads a card itself once its last reading is this many periods old.
const PERIODS_OF_PATIENCE: f64 = 2.5;

/// A round of card readings under way.
#[derive(Default)]
pub(super) struct Round {
    began: Nanos,
    pub cost: Nanos,
    /// What the readings that it has left to other samplers cost those. `None` if it has left none.
    others_cost: Option<Nanos>,
    has_made_a_call: bool,
}

impl Planner {
    pub(super) fn begin_round(&mut self, now: Nanos) {
        for (number, gpu) in self.gpus.iter().enumerate() {
            if gpu.allows(Call::Card, now) {
                self.queue.push_back((number, Call::Card));
            }
        }
        self.round = Some(Round { began: now, ..Round::default() });
        self.last_round_at = now;
        self.lists_since_round = 0;
    }

    /// Returns whether a round can do without reading a GPU, since another sampler just has.
    pub(super) fn borrow_for_round(&mut self, number: usize, now: Nanos) -> bool {
        let max_age = match self.sync {
            None => self.affordable_period.max(self.interval.min(USUAL_LAG)).times(PERIODS_OF_PATIENCE),
            Some(_) if self.can_skip_at_edge(number) => YOUNG_READING_ELSEWHERE,
            Some(_) => return false,
        };
        let Some(round) = &mut self.round else { return false };
        let gpu = &mut self.gpus[number];
        let has_borrowed = gpu.borrow_reading(&self.peers, now, max_age, &mut self.records);
        let is_young = gpu.memory.is_some() && gpu.reading_began.is_some_and(|began| now < began + max_age);
        let is_left_to_others = has_borrowed || (is_young && (self.is_following || self.sync.is_some()));
        if is_left_to_others {
            round.others_cost = Some(round.others_cost.unwrap_or_default() + gpu.reading_cost);
        } else {
            round.has_made_a_call = true;
        }
        is_left_to_others
    }

    /// Where blocks come too fast for the account, their edges read only the GPUs that their process is known to use.
    fn can_skip_at_edge(&self, number: usize) -> bool {
        self.is_at_shared_edge()
            && self.peers.account().is_short_for_edges()
            && self.is_only_on_others_than(&self.gpus[number])
    }

    /// Whether every card has been read once more. For a follower, that can take several rounds.
    pub(super) fn take_sample(&mut self, round: &Round) -> bool {
        let readable = || self.gpus.iter().filter(|gpu| gpu.memory.is_some());
        let is_whole = round.others_cost.is_none() || readable().all(|gpu| gpu.has_new_reading);
        if !is_whole || readable().next().is_none() {
            return false;
        }
        for gpu in &mut self.gpus {
            gpu.has_new_reading = false;
        }
        true
    }

    pub(super) fn end_round(&mut self, round: Round, now: Nanos) {
        self.earn(now);
        // The card readings at a sync point are exempt from the budget, but for the many edges of a tree's blocks.
        if self.is_at_shared_edge() {
            self.peers.account().spend_on_edge(round.cost);
        }
        if self.sync.is_some() {
            self.next_round_at = self.next_round_at.max(round.began + self.interval.times(0.5));
            return;
        }
        let [latest, second, third, _] = self.recent_rounds;
        self.recent_rounds = [round.cost + round.others_cost.unwrap_or_default(), latest, second, third];
        let usual = self.recent_rounds.into_iter().min().unwrap_or_default();
        let until_out_of_debt = self.peers.account().spend_on_round(round.cost, usual);
        self.affordable_period = period_for_rounds(usual).max(until_out_of_debt);
        self.is_following = self.peers.role == Role::Blocks && round.others_cost.is_some() && !round.has_made_a_call;
        // Followers that waited for the debt to be paid would all wake together, and all read.
        let period =
            self.interval.max(if self.is_following { period_for_rounds(usual) } else { self.affordable_period });
        // Keep to deadlines, but never make up for lost time in a rush.
        let was_on_time = round.began < self.next_round_at + period.times(0.5);
        let due_at = if was_on_time { self.next_round_at } else { round.began };
        self.next_round_at = due_at + period;
    }
}
