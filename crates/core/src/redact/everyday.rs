//! Tries masking and the finding on everyday forms of secrets, and on everyday text without any.

use serde_json::json;

use super::*;
use crate::record::SecretRule;

static ON: Redactor = Redactor::new(Vec::new());

const SECRET: &str = "q7Zr2Lx9Vb4Nw8Kd3Hs6";
const SECRETS: [&str; 3] = [SECRET, "9f8e7d6c0b1a4e5f8a7b3c2d1e0f9a8b", "kTqWzPxLmVbNrJhGfDsY"];
/// The forms that masking is known to miss. `docs/reference/privacy.md` counts them.
const MISSED: [&str; 1] = ["INSERT INTO users (name, password) VALUES ('me', '§');"];

fn forms() -> impl Iterator<Item = &'static str> {
    include_str!("everyday.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn filled(form: &str, secret: &str) -> String {
    form.replace('§', secret).replace('¶', "\n")
}

#[test]
fn everyday_forms_are_masked_as_text_and_inside_json() {
    let leaks = |form: &&str| {
        SECRETS.iter().any(|secret| {
            let text = filled(form, secret);
            ON.text(&text).contains(secret)
                || ON.json(&json!({"text": text}).to_string()).contains(secret)
        })
    };
    assert_eq!(forms().filter(leaks).collect::<Vec<_>>(), MISSED);
}

#[test]
fn a_random_value_in_an_everyday_form_is_a_finding() {
    let unreported: Vec<_> = forms()
        .filter(|form| !MISSED.contains(form) && ON.leak(&filled(form, SECRET)).is_none())
        .collect();
    assert_eq!(unreported, [""; 0]);
}

#[test]
fn code_and_prose_stay_readable() {
    for text in [
        "auth: httpx2.Auth | None = None,",
        "fetch(url,{credentials: 'include'})",
        "Password: must be at least 8 characters",
        "self.user, self.password = user, password",
        "connect(user=user, password=self.db_password)",
        "def read(self, name, pwd=None):",
        r#"print("Token: " + token); headers = {"Authorization": f"Bearer {token}"}"#,
        "const token = await sign(claims);",
        "def login(\n    user,password,\n    host,port,\n):",
        "| password | string | required |\n| user | string | required |",
        "PASSWORD=$DB_PASSWORD\nTOKEN=%TOKEN%\nSECRET={{ secret }}\nAPI_KEY=<your-key>",
        "mysql -u root -p shop; docker login -u me && docker run -p 80:80 app",
        "- name: API_KEY\n  valueFrom: x\n- name: PORT\n  value: 80",
    ] {
        assert_eq!(ON.text(text), text);
    }
}

#[test]
fn weak_evidence_is_no_finding() {
    for text in [
        r#"{"token":"USDC","amount":5}"#,
        r#"{"token":"0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}"#,
        "password=sunshine",
        "Authorization: Basic dXNlcjpwYXNz",
        "client_secret='test-client-secret-2'",
        "access_token: abc123def456",
        "postgresql://scott:tiger@localhost/test",
        "if line == '-----BEGIN PRIVATE KEY-----':\n    return parse(line)",
        "password: $2b$12$q7Zr2Lx9Vb4Nw8Kd3Hs6",
        "CACHE_KEY=9f8e7d6c0b1a4e5f",
        "![coverage](https://codecov.io/gh/a/b/graph/badge.svg?token=q7Zr2Lx9Vb)",
        r#"<img src="https://img.shields.io/codecov/c/gh/a/b?style=flat&token=q7Zr2Lx9Vb">"#,
        "System.Xml, Culture=neutral, PublicKeyToken=b77a5c561934e089",
        concat!("AWS_ACCESS_KEY_ID=AKIA", "IOSFODNN7EXAMPLE"),
        concat!("aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/", "bPxRfiCYEXAMPLEKEY"),
    ] {
        assert_eq!(ON.leak(text), None, "{text}");
    }
}

#[test]
fn a_finding_names_its_rule() {
    for (text, rule) in [
        ("ghp_§§", SecretRule::KnownFormat),
        ("-----BEGIN PRIVATE KEY-----¶§§§¶-----END PRIVATE KEY-----", SecretRule::PrivateKey),
        ("postgres://user:hunter2@db/app", SecretRule::Login),
        ("password: Tr0ub4dor&3", SecretRule::NamedValue),
    ] {
        assert_eq!(Redactor::off().leak(&filled(text, SECRET)), Some(rule), "{text}");
    }
}

#[test]
fn a_login_is_masked_across_a_commands_arguments() {
    let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
    for line in [
        "mysql -u root -p§ shop",
        "redis-cli -a § ping",
        "serve postgres://app:§@db/x",
        "serve app:§@tcp(db)/x",
    ] {
        for secret in ["letmein", "ab/q7Zr2Lx9Vb4Nw8Kd3Hs6"] {
            assert_eq!(ON.command(&words(&filled(line, secret))), words(&filled(line, MASK)));
        }
    }
}

#[test]
fn known_values_are_masked_and_reported_without_a_name() {
    let command = ["serve", "--token", "blue-heron-7", "--api-key=red-kite-88"].map(String::from);
    let variables = [
        ("DB_PASSWORD", "correct horse"),
        ("DATABASE_URL", "postgres://app:grey%21owl9@db/x"),
        ("ADMIN_PASSWORD", "sunshine"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("MCP_AUTH", "client_credentials"),
        ("SSH_PRIVATE_KEY", "/home/me/.ssh/id_rsa"),
        ("SHORT_TOKEN", "a1"),
    ];
    let variables = variables.map(|(name, value)| (name.into(), value.into()));
    let known = KnownSecrets::new(variables.into(), command.into());
    assert_eq!(format!("{known:?}"), "KnownSecrets(6)");
    let (on, off) = (ON.clone().knowing(known.clone()), Redactor::off().knowing(known));
    for secret in ["blue-heron-7", "red-kite-88", "correct horse", "grey!owl9"] {
        let text = format!("got {secret}.");
        assert_eq!(on.text(&text), "got [masked].");
        assert_eq!((&*off.text(&text), off.leak(&text)), (&*text, Some(SecretRule::KnownValue)));
    }
    assert_eq!((&*on.text("in sunshine"), on.leak("in sunshine")), ("in [masked]", None));
    let ordinary = "postgres client_credentials /home/me/.ssh/id_rsa a1";
    assert_eq!(on.text(ordinary), ordinary);
}

#[test]
fn only_so_many_values_are_known() {
    let variables = (0..100).map(|number| ("TOKEN".into(), format!("blue-heron-{number}")));
    let known = KnownSecrets::new(variables.collect(), Vec::new());
    assert_eq!(format!("{known:?}"), "KnownSecrets(64)");
}

#[test]
fn only_the_latest_requests_credentials_are_known() {
    let mut redactor = ON.clone();
    for number in 10..27 {
        redactor.learn_credential("blue-heron-7");
        redactor.learn_credential(&format!("red-kite-{number}"));
    }
    assert_eq!(
        redactor.text("blue-heron-7 red-kite-11 red-kite-12"),
        "[masked] red-kite-11 [masked]"
    );
}
