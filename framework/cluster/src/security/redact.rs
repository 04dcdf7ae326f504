//! Hiding passwords in what is logged, listed or stored. When in doubt it hides too much.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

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

/// The secrets in the arguments that this process was launched with, longest first.
static LAUNCH_SECRETS: OnceLock<Vec<String>> = OnceLock::new();

/// A program's arguments without their secrets: the password in `scheme://user:password@host`, and the
/// value of a flag or parameter with a name such as `--password`, `--db-token=` or `?secret=`.
pub fn redact_arguments(arguments: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let mut is_secret = false;
    let redact_next = |argument: &str| {
        let shown = if is_secret { HIDDEN.into() } else { hide_values(&hide_login(argument)) };
        is_secret = announces_secret(argument);
        shown
    };
    let arguments: Vec<_> = arguments.into_iter().collect();
    arguments.iter().map(AsRef::as_ref).map(redact_next).collect()
}

/// A message without the secrets that [`redact_arguments`] would find among its words, or, in a
/// program that a cluster has launched, among that program's arguments.
pub fn redact(text: &str) -> String {
    let text = hide_literals(text, LAUNCH_SECRETS.get().map_or(&[], Vec::as_slice));
    let lines: Vec<_> = text.split('\n').map(|it| redact_arguments(words(it)).join(" ")).collect();
    lines.join("\n")
}

/// Has [`redact`] hide the secrets in these arguments from now on, wherever a message quotes them.
pub(crate) fn hide_secrets_of(arguments: &[String]) {
    LAUNCH_SECRETS.get_or_init(|| secrets_in(arguments));
}

fn secrets_in(arguments: &[String]) -> Vec<String> {
    let flagged = arguments.windows(2).filter(|it| announces_secret(&it[0])).map(|it| &*it[1]);
    let passwords = arguments.iter().filter_map(|it| Some(&it[password_in(it)?]));
    let values = arguments.iter().flat_map(|argument| {
        // Other parameters may follow, or the secret may hold the separator.
        let parameters = argument.split('&').chain([&**argument]);
        parameters.filter_map(|it| Some(&it[start_of_value(it)?..]))
    });
    let found = flagged.chain(passwords).chain(values).filter(|it| !it.trim().is_empty());
    let mut secrets: Vec<_> =
        found.flat_map(|it| [it.to_owned(), it.escape_debug().to_string()]).collect();
    secrets.sort_by_key(|it| Reverse(it.len()));
    secrets.dedup();
    secrets
}

fn hide_literals(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
}

/// Splits a line at its spaces, but for those in a URL's password.
fn words(line: &str) -> Vec<String> {
    let (all, mut words) = (Vec::from_iter(line.split(' ')), Vec::new());
    let mut rest = &all[..];
    while let Some((first, others)) = rest.split_first() {
        let mut in_reach = others.iter().take_while(|it| !it.contains("://"));
        let last = opens_password(first).then(|| in_reach.position(|it| it.contains('@')));
        let word;
        (word, rest) = rest.split_at(last.flatten().map_or(1, |at| at + 2));
        words.push(word.join(" "));
    }
    words
}

/// Whether a word ends within `scheme://user:password`. Digits after the colon are taken for a port.
fn opens_password(word: &str) -> bool {
    let login = word.split_once("://").and_then(|(_, rest)| rest.split_once(':'));
    login.is_some_and(|(user, password)| {
        let after_digits = password.trim_start_matches(|it: char| it.is_ascii_digit());
        let is_port = after_digits != password && !after_digits.starts_with(char::is_alphabetic);
        !word.contains('@') && !user.contains(['/', '[']) && !is_port
    })
}

/// Whether the next argument is a secret.
fn announces_secret(argument: &str) -> bool {
    let is_flag = argument.trim_start_matches(['"', '\'', '`', '[']).starts_with('-');
    is_flag && !argument.contains('=') && names_secret(argument)
}

fn names_secret(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// People leave `/` and `@` unescaped in passwords, so the password runs to the last `@`.
fn password_in(argument: &str) -> Option<Range<usize>> {
    let (before_host, _) = argument.rsplit_once('@')?;
    let (_, password) = before_host.split_once("://")?.1.split_once(':')?;
    Some(before_host.len() - password.len()..before_host.len())
}

/// Nothing says which characters a secret holds, so all that follows its `=` counts.
fn start_of_value(argument: &str) -> Option<usize> {
    let mut end = 0;
    argument.split_inclusive('=').find_map(|piece| {
        end += piece.len();
        (piece.ends_with('=') && names_secret(piece)).then_some(end)
    })
}

fn hide_login(argument: &str) -> String {
    hide(argument, password_in(argument))
}

fn hide_values(argument: &str) -> String {
    hide(argument, start_of_value(argument).map(|start| start..argument.len()))
}

fn hide(argument: &str, secret: Option<Range<usize>>) -> String {
    let mut shown = argument.to_owned();
    if let Some(secret) = secret {
        shown.replace_range(secret, HIDDEN);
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
            ("no `mysql://a:b c d@db/x` here", "no `mysql://a:***@db/x` here"),
            ("mysql://db:3306/x refused ann@host", "mysql://db:3306/x refused ann@host"),
        ] {
            assert_eq!(redact(given), shown);
        }
        let spaced = ["mysql://a:two words@db", "--secret", "two words"];
        assert_eq!(redact_arguments(spaced), ["mysql://a:***@db", "--secret", "***"]);
    }

    #[test]
    fn the_secrets_in_arguments_are_hidden_wherever_they_are_quoted() {
        let given = ["mysql://a:12 34@db", "--secret", "x\"y", "k://h?token=t0k&n=1", "--pwd="];
        let secrets = secrets_in(&given.map(String::from));
        let text = r#"bad 12 34, x"y, "x\"y" and t0k for db"#;
        assert_eq!(hide_literals(text, &secrets), r#"bad ***, ***, "***" and *** for db"#);
    }

    #[test]
    fn text_without_a_secret_is_unchanged() {
        let text =
            "wrong password  for mysql://ann@db:3306/x --key word --password-file a=b 日志\n";
        assert_eq!(redact(text), text);
    }
}
