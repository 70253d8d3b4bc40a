use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use super::*;

static ON: Redactor = Redactor::new(Vec::new());

/// In `marked`, each `<<x>>` must be masked and everything else must stay.
fn check(marked: &str, masker: impl Fn(&str) -> String) {
    let mark = Regex::new("(?s)<<(.*?)>>").unwrap();
    let (plain, expected) = (mark.replace_all(marked, "$1"), mark.replace_all(marked, MASK));
    assert_eq!(masker(&plain), expected);
}

fn check_text(marked: &str) {
    check(marked, |text| ON.text(text).into_owned());
}

fn check_json(marked: &str) {
    check(marked, |text| ON.json(text).into_owned());
}

#[test]
fn token_shapes_are_masked_wherever_they_sit() {
    let filler = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cD0fG3hJ6";
    for prefix in [
        "sk-",
        "sk-ant-api03-",
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "AIza",
        "sk_live_",
        "hf_",
    ] {
        check_text(&format!("failed (<<{prefix}{filler}>>), retrying"));
        for before in [r"\n", "\x1b[1;32m", "%20"] {
            check_text(&format!("keys{before}<<{prefix}{filler}>>"));
        }
        check_json(&format!(r#"{{"<<{prefix}{filler}>>":["a\n<<{prefix}{filler}>>"]}}"#));
    }
    check_text(&format!("<<AKIA{}>> <<eyJ{filler}.{filler}.{filler}>>", "A1".repeat(8)));
    check_text("<<xoxb-0123456789>>");
    check_text("é mysql é -p<<é1>> é");
    check_text("a <<-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----->> b");
}

#[test]
fn named_values_are_masked_in_text() {
    for marked in [
        "DB_PASSWORD=<<letmein>>\nPGPASSWORD=<<x>> ACME_KEY=<<a1b2c3>>",
        "password: <<correct horse>>\nuser: me",
        "export PASSWORD=<<ab&cd;ef,gh>> # why",
        "set password: <<Xy(7!kLm9>> and api_key: <<AbCdEfGhIjKlMnOp>>",
        r#"'password' => '<<x>>', secret := "<<y>>", <apiKey><<z>></apiKey>, WITH PASSWORD '<<w>>'"#,
        "gh login --token <<abcdef123456>>; curl -u admin:<<hunter2>> -H Basic <<dXNlcjpwYXNz>>",
        "- name: DB_PASS\n  value: <<x>>\n- name: PORT\n  value: 80",
        "so password_confirmation=<<a>> secret_key_base=<<b>> openai_key=<<c>> DB_PASS=<<d>>",
        "bad api_key: <<9f8e7d6c>>.",
        r#"{"clientSecret": "<<two \" words>>", "n": 1}"#,
        r#"{\"token\":\"<<abc>>\",\"n\":1}"#,
        "curl -H 'Authorization: <<Basic dXNlcjpwYXNz0>>' x",
        "Cookie: <<a=1; b=2>>\nAccept: */*",
        "sent Bearer <<abc123def456>> again",
        "postgres://app:<<p@ss>>@db:5432/main",
        "https://host/x?page=2&access_token=<<abc>>&key=<<def>>#top",
    ] {
        check_text(marked);
    }
}

#[test]
fn a_harmless_value_does_not_shield_a_secret() {
    check_text("run --verbose Bearer <<abc123def456>> --header 'X-Id: Bearer <<abc123def456>>'");
    check_text(r#"auth="user=me password=<<x>> ok" auth=/login?token=<<y>>"#);
    check("su -c 'server --token <<plain>> now'", |argument| ON.argument(argument));
}

#[test]
fn deeply_nested_assignments_are_masked_without_being_read() {
    assert!(ON.text(&"auth=/".repeat(20_000)).len() < 100);
}

#[test]
fn a_name_applies_to_its_value_across_a_nested_object() {
    check_json(r#"{"name":"API_KEY","tags":[{"name":"a"}],"value":"<<x>>"}"#);
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "Invalid token: expired",
        "--- PASS: TestFoo2, pass=10, ISSUE_KEY=PROJ-123, src/auth:12:fn f(api_key=api_key)",
        "http://localhost:3000?email=a@b.com; use the --token flag; Basic information/overview",
        "Unexpected token: '}' at line 3",
        "fn login(password: String, token: Option<Token>) { auth::check(token == other) }",
        "const token = getToken(); max_tokens=100 sort_key=name PWD=/home/me",
        "the bearer of this task-list-with-a-long-name-in-it has authorization: not granted",
        "https://example.com:8080/a@b commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "API_KEY=${API_KEY} author: Ada keyboard=us",
    ] {
        check_text(text);
    }
}

#[test]
fn named_values_are_masked_in_json() {
    for marked in [
        r#"{"a": {"apiKey" : "<<x>>", "n": 1.50}, "X-Api-Key": "<<y>>", "pass\u0077ord": "<<z>>"}"#,
        r#"{"credentials":{"user":"<<me>>","keys":["<<k>>"],"valid":true},"after":"kept"}"#,
        r#"{"env":[{"name":"GITHUB_TOKEN","value":"<<x>>"},{"name":"HOME","value":"/h"}]}"#,
        r#"{"text":"[{\"name\":\"DB_PASSWORD\",\"value\":\"<<x>>\"}, {\"api_keys\":[\"<<y>>\"]}]","auth":"<<dXNlcjpw1>>"}"#,
        r#"{"args":["--token","<<x>>","--verbose"]}"#,
        r#"{"text":"{\"password\": \"<<x>>\"}"}"#,
        r#"{"properties":{"password":"<<x>>","token":{"type":"string","default":"<<y>>"}}}"#,
    ] {
        check_json(marked);
    }
    assert_eq!(ON.json(r#"{"password":1234}"#), r#"{"password":"[masked]"}"#);
}

#[test]
fn ordinary_json_keeps_every_byte() {
    check_json(
        r#"{"progressToken":"p1", "nextPageToken":"n", "max_tokens":5, "key":"PROJ-1", "token":null, "pass":12, "pwd":"/home/me", "has_password":"yes", "auth":{"type":"oauth2"},
            "author":"\u00e9<>&\/\ud83d", "properties":{"password":{"type":"string"}}, "n":1e999}"#,
    );
}

#[test]
fn command_lines_are_masked() {
    let marked = "npx|-y|@scope/server-name@1.2.3|--api-key|<<abc>>|--token=<<def>>|--key=<<ghi>>|{'k':'<<9aZ3kQ7mB2xW8nC4>>'}|--no-auth|file.txt|-e|\
        SLACK_TOKEN=<<x>>|https://host/s/<<9aZ3kQ7mB2xW8nC4>>/mcp?<<k=v>>|<<9aZ3kQ7mB2xW8nC4>>|\
        run --password <<pw>> now|/srv/mcp-server-postgres2";
    check(marked, |plain| {
        ON.command(&plain.split('|').map(String::from).collect::<Vec<_>>()).join("|")
    });
}

#[test]
fn a_private_key_is_masked_across_lines() {
    let mut within_key = false;
    let lines = ["-----BEGIN PRIVATE KEY-----", "MIIEvQ+/", "-----END PRIVATE KEY-----", "ready"];
    let masked =
        lines.map(|line| String::from_utf8(ON.line(line.as_bytes(), &mut within_key)).unwrap());
    assert_eq!(masked, [MASK, MASK, lines[2], lines[3]]);
}

#[test]
fn the_user_can_mask_more_or_nothing() {
    let more = Redactor::new(vec![Regex::new(r"CUST-\d+").unwrap(), Regex::new("z*").unwrap()]);
    check(r#"{"who":"for <<CUST-42>>"}"#, |text| more.json(text).into_owned());
    assert_eq!(
        Redactor::new(vec![Regex::new(r"\d{4}").unwrap()]).json("[4111,2]"),
        r#"["[masked]",2]"#
    );
    assert_eq!(Redactor::off().json(r#"{"password":"x"}"#), r#"{"password":"x"}"#);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn masked_json_is_still_json(parts in prop::collection::vec(r#"(password|token|name|value|[:= "'\\\né{]|Bearer |://|@|[a-z0-9]{1,9}){0,12}"#, 4)) {
        let json = serde_json::json!({&parts[0]: [&parts[1], {&parts[2]: &parts[3]}, 1]}).to_string();
        prop_assert!(serde_json::from_str::<serde_json::Value>(&ON.json(&json)).is_ok());
        prop_assert_eq!(ON.command(&parts).len(), parts.len());
    }
}

#[test]
fn a_placeholder_is_not_a_leak() {
    for text in [
        "export API_KEY=your-api-key-here",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "postgres://user:password@localhost/db",
        "postgres://user:[masked]@localhost/db",
        "GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxx",
        r#"{"apiKey": "<key>"}"#,
        "apiKey: process.env.OPENAI_API_KEY_2,",
    ] {
        assert_eq!(ON.leak(text), None, "{text}");
    }
}
