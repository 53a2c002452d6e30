//! What the name of an option, a variable or a key says about its value.

/// Each list is of words, parted by spaces. These make a secret wherever they stand, even joined on: `PGPASSWORD`.
const ALWAYS_SECRET: &str = "secret password passwd passphrase passcode credential webhook apikey accesskey \
    secretkey privatekey accountkey authtoken apitoken accesstoken relogin";
/// These have ordinary uses too, so the words around them decide.
const OFTEN_SECRET: &str = "token key auth authorization pass pwd pw sig signature cookie pat jwt bearer creds sas \
    hft ngrok";
/// Before `key` or `token`, these make it a secret.
const SECRET_KINDS: &str = "api access auth account private secret hf hub github gh refresh bearer session sas license";
/// So do these, where they are joined to `key` or `pass`: `--openaikey`.
const SERVICES: &str = "openai anthropic wandb master admin root user db rpc proxy";
/// These make it a model's, or a table's.
const ORDINARY_KINDS: &str = "n per pad eos bos unk sep cls mask stop start end special placeholder \
    initializer sort group text label input output image prompt metric cache primary forward backward first";
/// Anywhere earlier in the name, these make it a count or a switch: `--max-new-token`, `--no-auth`.
const COUNTS_AND_SWITCHES: &str = "max min num no";
/// As the last word, these name something about a secret, and not the secret.
const ABOUT_A_SECRET: &str = "file path dir folder name ids env var type mode method stdin url endpoint len length \
    size dim count limit budget ttl timeout mixer prefix";
/// As the last word, these only say which secret it is.
const VARIANTS: &str = "read write ro rw prod dev test staging admin old new value string str list json hex b64 base64";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Secrecy {
    None,
    /// Only a value that looks random is a secret, as after `--tokens`.
    IfRandom,
    /// The name has ordinary uses too, and a small number is one of those: `--noise-sig 0.2`.
    UnlessSmallNumber,
    Secret,
    /// Every value up to the next option is one, as after `--api-keys`.
    Several,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `--hfToken` has the words `hf` and `token`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    // A header may be joined to curl's option.
    for c in name.trim_start_matches("-H").chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub fn secrecy_of(name: &str) -> Secrecy {
    // A user's name may come before the password.
    if name == "--auth" {
        return Secrecy::Several;
    }
    let mut words = words_of(name);
    let is_list = words.last().is_some_and(|last| last == "list");
    while words.pop_if(|last| is_in(VARIANTS, last) || last.parse::<u32>().is_ok()).is_some() {}
    // A webhook's address is its secret.
    if words.last().is_some_and(|last| is_in(ABOUT_A_SECRET, last)) && !words.iter().any(|word| word == "webhook") {
        return Secrecy::None;
    }
    let is_variable = !name.contains(char::is_lowercase);
    let mut highest = Secrecy::None;
    for (place, word) in words.iter().enumerate() {
        let secrecy = secrecy_of_word(word, &words[..place], place + 1 == words.len() || is_variable);
        if secrecy > highest {
            highest = secrecy;
        }
    }
    // Some services' secrets are called IDs.
    if highest > Secrecy::IfRandom && words.last().is_some_and(|last| last == "id") {
        Secrecy::IfRandom
    } else if highest > Secrecy::IfRandom && is_list {
        Secrecy::Several
    } else {
        highest
    }
}

/// `is_decisive` is true of a name's last word, and of any word of an environment variable's.
fn secrecy_of_word(word: &str, earlier: &[String], is_decisive: bool) -> Secrecy {
    let before = earlier.last().map_or("", String::as_str);
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_plural = word.ends_with('s') && !word.ends_with("ss") && !is_in(OFTEN_SECRET, word);
    let word = if is_plural { &word[..word.len() - 1] } else { word };
    let is_key_or_token = word == "key" || word.ends_with("token");
    if ALWAYS_SECRET.split(' ').any(|ending| word.ends_with(ending)) || (is_key_or_token && is_in(SECRET_KINDS, before))
    {
        return if is_plural { Secrecy::Several } else { Secrecy::Secret };
    }
    if let Some(kind) = word.strip_suffix("key").or(word.strip_suffix("pass")).filter(|kind| !kind.is_empty()) {
        return if is_in(SECRET_KINDS, kind) || is_in(SERVICES, kind) { Secrecy::Secret } else { Secrecy::IfRandom };
    }
    if !is_key_or_token && !is_in(OFTEN_SECRET, word) {
        return Secrecy::None;
    }
    let is_ordinary = is_in(ORDINARY_KINDS, before) || earlier.iter().any(|word| is_in(COUNTS_AND_SWITCHES, word));
    if is_decisive && !is_plural && !is_ordinary { Secrecy::UnlessSmallNumber } else { Secrecy::IfRandom }
}

/// An HTTP header whose whole value is secret, spaces included.
pub fn is_secret_header(name: &str) -> bool {
    words_of(name).last().is_some_and(|last| is_in("authorization cookie", last))
}

/// What a program's password follows, where that word means something else to other programs.
pub fn password_option_of(program: &str) -> Option<&'static str> {
    match program {
        "sshpass" | "login" | "mysql" | "mysqldump" | "mariadb" | "mongosh" => Some("-p"),
        "redis-cli" => Some("-a"),
        "wandb" => Some("login"),
        _ => None,
    }
}

/// Where `USER:PASSWORD` may follow. Short options can be run together, as in `curl -su`.
pub fn is_user_option(name: &str) -> bool {
    let is_short = name.len() <= 6 && name.rfind('-') == Some(0) && name.ends_with(['u', 'U']);
    is_short || matches!(name, "--user" | "--proxy-user")
}
