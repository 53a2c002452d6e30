//! Secrets that show by their own shape, whatever they are called.

use std::ops::Range;

const TOKEN_PREFIXES: &str = "hf_ sk- sk_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xapp- AKIA ASIA \
    AIza ya29. eyJ nvapi- gsk_ r8_ xai- pypi- npm_ dckr_pat_ wandb_v1_";
const SHORTEST_TOKEN: usize = 16;
/// Few words are as long as this.
const RANDOM_RUN: usize = 12;
const LONGEST_EXTENSION: usize = 4;
const LONGEST_PORT: usize = 5;
const SHORTEST_PIN: usize = 4;

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

fn is_port(text: &str) -> bool {
    text.len() <= LONGEST_PORT && text.parse::<u32>().is_ok()
}

/// Like `16` or `0.25`: too short for a PIN.
pub fn is_small_number(value: &str) -> bool {
    value.parse::<f64>().is_ok() && runs(value).all(|digits| digits.len() < SHORTEST_PIN)
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

pub fn looks_random(value: &str) -> bool {
    runs(value).any(|run| run.len() >= RANDOM_RUN && has_digit(run) && run.contains(char::is_alphabetic))
}

/// Whether it begins as some service's tokens do, and is no file or plain name such as `hf_model_name_or_path`.
pub fn is_known_token(word: &str) -> bool {
    if word.len() < SHORTEST_TOKEN || !TOKEN_PREFIXES.split(' ').any(|prefix| word.starts_with(prefix)) {
        return false;
    }
    let is_file = word.split_once('.').is_some_and(|(_, extension)| extension.len() <= LONGEST_EXTENSION + 1);
    let is_plain = !word.contains(char::is_uppercase)
        && word.matches(|c: char| c.is_ascii_digit()).count() <= 2
        && runs(word).all(|run| run.len() < RANDOM_RUN);
    !is_file && !is_plain
}

fn begins_with_domain(address: &str) -> bool {
    let host = address.split(['/', ':']).next().unwrap_or_default();
    host.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic))
}

/// The length of the user and password in what follows a URL's `://`. People leave `/` and `@` in them unescaped.
pub fn user_info_length(address: &str) -> Option<usize> {
    let last_at = address.rfind('@')?;
    let authority = address.split('/').next()?;
    if authority.contains(':') && begins_with_domain(&address[last_at + 1..]) {
        return Some(last_at);
    }
    if let Some((user_info, host)) = authority.rsplit_once('@') {
        let is_host_plausible = host.contains('.') || !user_info.contains(':');
        return Some(if is_host_plausible { user_info.len() } else { last_at });
    }
    let (name, after_colon) = authority.rsplit_once(':')?;
    let is_host = name.contains(['.', '[']) || name == "localhost";
    (!(is_host && is_port(after_colon))).then_some(last_at)
}

/// The length of the password in what follows `USER:` without a scheme, as in `me:PASSWORD@db.example`.
pub fn bare_password_length(rest: &str) -> Option<usize> {
    let (password, host) = rest.split('/').next()?.rsplit_once('@')?;
    let has_port = host.split_once(':').is_some_and(|(_, port)| is_port(port));
    (has_port || host.contains(['.', '('])).then_some(password.len())
}

/// The secret in `USER:PASSWORD`. The same options also take `UID:GID`, an address, or Python's script.
pub fn secret_of_login(login: &str) -> Option<Range<usize>> {
    let (user, password) = login.split_once(':')?;
    let is_path =
        user.starts_with(['/', '.']) || user.contains(".py") || (user.len() == 1 && password.starts_with(['\\', '/']));
    let is_address_or_ids = is_port(password) && (user == "localhost" || !user.chars().all(char::is_alphabetic));
    if is_path || is_address_or_ids || password.starts_with("//") {
        return None;
    }
    // Without a password, the user is a key.
    Some(if password.is_empty() { 0..user.len() } else { user.len() + 1..login.len() })
}
