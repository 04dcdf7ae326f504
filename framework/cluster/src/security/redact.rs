//! Hiding passwords in what is logged, listed or stored. When in doubt it hides too much.

const HIDDEN: &str = "***";

/// How the names of flags and parameters that hold secrets end, without case or punctuation.
const SECRET_ENDINGS: [&str; 11] = [
    "password",
    "passwd",
    "pwd",
    "pass",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "secretkey",
];

/// A program's arguments without their secrets: the password in `scheme://user:password@host`, and the
/// value of a flag or parameter with a name such as `--password`, `--db-token=` or `?secret=`.
pub fn redact_arguments(arguments: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let mut is_secret = false;
    let redact_next = |argument: &str| {
        let shown = if is_secret { HIDDEN.into() } else { hide_values(&hide_login(argument)) };
        let is_flag = argument.trim_start_matches(['"', '\'', '`', '[']).starts_with('-');
        is_secret = is_flag && !argument.contains('=') && names_secret(argument);
        shown
    };
    let arguments: Vec<_> = arguments.into_iter().collect();
    arguments.iter().map(AsRef::as_ref).map(redact_next).collect()
}

/// A message without the secrets that [`redact_arguments`] would find among its words.
pub fn redact(text: &str) -> String {
    let lines: Vec<_> =
        text.split('\n').map(|it| redact_arguments(it.split(' ')).join(" ")).collect();
    lines.join("\n")
}

fn names_secret(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// People leave `/` and `@` unescaped in passwords, so the password runs to the last `@`.
fn hide_login(argument: &str) -> String {
    let hidden = || {
        let (scheme, rest) = argument.split_once("://")?;
        let (login, host) = rest.rsplit_once('@')?;
        let (user, _) = login.split_once(':')?;
        Some(format!("{scheme}://{user}:{HIDDEN}@{host}"))
    };
    hidden().unwrap_or_else(|| argument.to_owned())
}

/// Nothing says which characters a secret holds, so all that follows its `=` goes.
fn hide_values(argument: &str) -> String {
    let mut shown = String::new();
    for piece in argument.split_inclusive('=') {
        shown.push_str(piece);
        if piece.ends_with('=') && names_secret(piece) {
            return shown + HIDDEN;
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_wherever_people_put_them() {
        for (given, shown) in [
            ("--store mysql://ann:hunter2@db:3306/x", "--store mysql://ann:***@db:3306/x"),
            ("--store=mysql://ann:p@s/s:w@db/x", "--store=mysql://ann:***@db/x"),
            ("kafka://h:1/t?user=a&sasl.password=x&y", "kafka://h:1/t?user=a&sasl.password=***"),
            ("--db-PASSWORD hunter2 --out a", "--db-PASSWORD *** --out a"),
            (r#"["--token", "t", "x"]"#, r#"["--token", *** "x"]"#),
            ("-X api_key=abc= --token=t next", "-X api_key=*** --token=*** next"),
            ("no `mysql://a:b@c`\nor mysql://d:e@f", "no `mysql://a:***@c`\nor mysql://d:***@f"),
        ] {
            assert_eq!(redact(given), shown);
        }
        let spaced = ["mysql://a:two words@db", "--secret", "two words"];
        assert_eq!(redact_arguments(spaced), ["mysql://a:***@db", "--secret", "***"]);
    }

    #[test]
    fn text_without_a_secret_is_unchanged() {
        let text =
            "wrong password  for mysql://ann@db:3306/x --key word --password-file a=b 日志\n";
        assert_eq!(redact(text), text);
    }
}
