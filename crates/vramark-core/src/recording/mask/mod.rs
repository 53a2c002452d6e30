//! People share recordings, so arguments that look like secrets are masked.

mod names;
mod scanner;
mod shapes;

use self::scanner::{BETWEEN_ARGUMENTS, Scanner};

/// The longest command line that is kept, in bytes: a header must stay within a line's limit.
const MAX_COMMAND: usize = 64 << 10;
/// How much is kept of the argument that does not fit.
const LAST_ARGUMENT_CHARACTERS: usize = 200;

/// The command as it may be stored and shown.
pub fn mask_secrets(command: &[String]) -> Vec<String> {
    let line = mask_line(&command.join(&BETWEEN_ARGUMENTS.to_string()));
    let mut room = MAX_COMMAND;
    let mut kept = Vec::new();
    for argument in line.split(BETWEEN_ARGUMENTS).take(command.len()) {
        if argument.len() >= room {
            kept.push(argument.chars().take(LAST_ARGUMENT_CHARACTERS).collect::<String>() + "…");
            break;
        }
        room -= argument.len() + 1;
        kept.push(argument.into());
    }
    kept
}

/// The same for a command in one piece, as in the title that a process has given itself.
pub fn mask_line(line: &str) -> String {
    Scanner::new(line).masked()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` parts the arguments.
    fn masked(command: &str) -> String {
        mask_secrets(&command.split('|').map(String::from).collect::<Vec<_>>()).join("|")
    }

    /// Each `<secret>` must be masked, and nothing else.
    fn assert_masks(marked: &str) {
        let expected: Vec<&str> = marked.split(['<', '>']).step_by(2).collect();
        assert_eq!(masked(&marked.replace(['<', '>'], "")), expected.join("***"));
    }

    #[test]
    fn secrets_are_masked_as_arguments_and_in_a_script() {
        for command in [
            "--token|<hunter2>|x",
            "--api-key=<hunter2>",
            "--api-keys|<one>|<two>|--port|1",
            "--api-keys=<one,two>",
            "--hfToken|<x>|--client-secrets|<x>|--tokens|<a1b2c3d4e5f6a7b8>",
            "env|WANDB_API_KEY=<x>|HF_TOKEN_READ=<x>|MY_TOKEN_FOR_CI=<x>|DB_PASSWORD_2=<123>|PGPASSWORD=<x>|y",
            "env|VAULT_SECRET_ID=<0a1b-0123456789ab>|SECRET_KEY_BASE=<x>|OPENAI_KEY_PROD=<x>|SLACK_WEBHOOK_URL=<https://a.b/c>",
            "--env=HF_TOKEN=<hunter2>",
            "logger.wandb.api_key=<x>|+hub.token=<x>",
            "curl|-u|me:<hunter2>|-sSu|me:<1234567>|-ume:<a/b>|--user=me:<x>|--proxy-user|me@a.b:<x>|-u|<key>:",
            "postgres://<me:hunter2>@db/name",
            "s3://<me:a/b+c>@bucket/x|https://<me:12/34>@a.b|redis://<:a/b>@db|https://<me:a@b/c#d?>@a.b",
            "git+https://<me:x>@a.b/c.git@main|https://<hunter2>@a.b/c@d",
            "me:<hunter2>@tcp(db)/name",
            "https://example.com/m?x=1&token=<hunter2>&X-Amz-Signature=<x>&y=2",
            "--login|<hf_hunter2hunter2hunter2>|--id=<eyJhbGciOiJIUzI1NiJ9.e30.abc>",
            "sshpass|-p|<x>|ssh|-p|22",
            "docker|login|-u|me|-p|<x>",
            "mysql|-p<hunter2>|db",
            "wandb|login|<0123abcd>",
            "wandb|login|--relogin|<0123abcd>",
            "curl|-u|me:<12345>|-u|DOMAIN/me:<x>",
            "--api-key|<one>|<a1b2c3d4e5f6a7b8>|model",
            "aws|configure|set|aws_secret_access_key|<a1b2c3d4e5f6/a7b8>",
            "https://<me@a.b:c/d>@e.f|https://<a.b:123/c>@d.e/f|https://<me:a@b.c/d>@e.f:80",
            "--auth|<admin>|<hunter2>|--port|1",
            "--authkey|<x>|--openaikey=<x>|--dbpass|<x>|-hft|<x>|--ngrok|<x>|--somekey|<a1b2c3d4e5f6a7b8>",
            "--passcode|<x>|--api-key-list|<a>|<b>|--pass|<1234>|--password|<1>|--no-ssl-token|<a1b2c3d4e5f6a7b8>",
            "HTTPS_PROXY=me:<x>@proxy:8080",
        ] {
            assert_masks(&format!("run|{command}"));
            assert_masks(&format!("sh|-c|{} && next", command.replace('|', " ")));
        }
    }

    #[test]
    fn a_secret_ends_where_its_argument_or_its_quotes_do() {
        for command in [
            "x|--password=<a,b &c>|next",
            "x|--password|<two words>|next",
            "x|-u|me:<two words>|-u|My Name:<x>|-HAuthorization: <token X>|next",
            "x|-H|Authorization: <token X>|-H|authorization:<Basic X>|-H|Cookie: <a=b; c=d>|-H|X-Api-Key: <X>|next",
            "x|--header|X-Custom: Bearer <X>",
            "x|DefaultEndpointsProtocol=https;AccountName=me;AccountKey=<a/b+c==>;EndpointSuffix=a.b",
            r#"x|{"apiKey": "<a \" b>", "api_keys": [<"a", "b">], "size": 1}"#,
            "x|--pem|-----BEGIN RSA PRIVATE KEY<-----\nabc\n-----END RSA PRIVATE KEY----->|next",
            r#"bash|-lc|A_TOKEN=<x> B_PASSWORD='<a b>' python --secret "<c d>" -u 'me:<e f>'; next"#,
            r#"sh|-c|curl -H 'Authorization: <token X>' -H "Authorization: <Digest a=\"b\">" next"#,
            r#"sh|-c|curl -d "{\"password\": \"<a b>\"}" --password <a\ b'c d'> next"#,
            r#"python|-c|login(token='<x>'); environ["HF_TOKEN"] = "<x>""#,
            "x|--비밀_token=<비밀>|다음",
        ] {
            assert_masks(command);
        }
    }

    #[test]
    fn ordinary_arguments_are_kept() {
        for command in [
            "python|-u|train.py|--max-tokens|100|--tokenizer|gpt2|--key-dim|64|--monkey|1|--num-key-value-heads|8",
            "--max_new_tokens=5|--pad-token-id|0|--eos-token|[END]|--tokens|1e9|--token-budget|4k|--keys|loss",
            "--bypass|cache|--hotkey|f5|--sort-key|loss|--text_key=body|--special-tokens|a|b|--num-pass|2|--auth-mode|none|--use-auth-token|--x",
            "MAX_TOKENS=5|TOKENIZERS_PARALLELISM=false|MAX_TOKEN_LEN=5|KEY_DIM=64|HF_TOKEN_PATH=/a|TOKEN_MIXER=mlp",
            "--max_new_token|1024|--num_register_token|4|--noise_sig|0.2|-pass|1",
            "TOKEN_DROPOUT=0.1|PASS_AT_K=10|--no-auth|a.py",
            "--api-key-file|a.txt|--secret-name|db|--password-stdin|x|--metric|pass@1|--keyframes|2",
            "hf_train_model_v2.py|hf_model_name_or_path=x|sk-learn-baseline-v2|/data/hf_0123456789abcdefgh",
            "https://a.b/c@d|http://localhost:8000/@me|docker://a.b:5000/c@sha256:0a|a.b/c:1@sha256:0a|http://a.b:80/c@1.2|file:///C:/a@b",
            r"-u|1000:1000|-u|localhost:8001|-u|C:\train.py|-u|http://a.b|-u|models.py:main|--gpu|cuda:a|-p|80:80",
            "--prompt|the secret is a token of basic trust",
        ] {
            assert_masks(&format!("run|{command}"));
            assert_masks(&format!("sh|-c|{}", command.replace('|', " ")));
        }
    }

    #[test]
    fn any_text_keeps_its_number_of_arguments() {
        let pieces = ["|", " ", "=", ":", "'", "\"", "\\", "[", "@", "://", "é", "-u", "--token", "Cookie", "a", "-c"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let command: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(masked(&command).matches('|').count(), command.matches('|').count(), "{command}");
        }
    }

    #[test]
    fn a_huge_command_is_cut_after_it_is_masked() {
        assert!(masked(&format!("{}|", "x".repeat(1000)).repeat(3000)).len() < 2 * MAX_COMMAND);
        let cut = masked(&format!("a://me:{}@b/{}", "hunter2".repeat(50), "x".repeat(MAX_COMMAND)));
        assert!(cut.starts_with("a://***@b/x") && cut.ends_with('…'));
    }
}
