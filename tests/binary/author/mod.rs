//! `call`, `replay`, `snapshot`, `diff` and the gate, against a server whose answers are files.

mod call;
mod gate;
mod replay;
mod snapshot;

use serde_json::{Value, json};

use crate::support::{Finished, Home};

/// Answers a request from the file that is named after its method, or runs that file with `.sh`.
const SERVER: &str = r#"cd ~
while read -r line; do
    printf '%s\n' "$line" >>received
    id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\),"method".*/\1/p')
    file=$(printf '%s' "$line" | sed -n 's/.*"method":"\([^"]*\)".*/\1/p' | tr / -)
    [ -n "$id" ] || continue
    [ ! -e "$file.sh" ] || . "./$file.sh"
    if [ -e "$file" ]; then answer="\"result\":$(cat "$file")"
    else answer='"error":{"code":-32601,"message":"no such method"}'; fi
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done"#;

struct Author {
    home: Home,
}

impl Author {
    /// The server has a read-only tool `half` and a tool `reset`.
    fn new() -> Self {
        let author = Self { home: Home::new() };
        author.home.write("server.sh", SERVER);
        let info = json!({"name": "halves", "version": "1"});
        author.answer(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info, "instructions": "Halve numbers."}),
        );
        author.list(&[half(), reset()]);
        author.returns(json!(2));
        author
    }

    fn answer(&self, method: &str, result: Value) {
        self.home.write(&method.replace('/', "-"), result.to_string());
    }

    fn before_answering(&self, method: &str, script: &str) {
        self.home.write(&(method.replace('/', "-") + ".sh"), script);
    }

    fn list(&self, tools: &[Value]) {
        self.answer("tools/list", json!({"tools": tools}));
    }

    fn returns(&self, is: Value) {
        let content = [json!({"type": "text", "text": is.to_string()})];
        self.answer(
            "tools/call",
            json!({"content": content, "structuredContent": {"is": is}, "extra": 1}),
        );
    }

    fn fails(&self, text: &str) {
        self.answer(
            "tools/call",
            json!({"content": [{"type": "text", "text": text}], "isError": true}),
        );
    }

    /// Runs a command that needs no server, in the home folder.
    fn read(&self, words: &str) -> Finished {
        let mut command = self.home.toolspan(&[]);
        command.args(shlex::split(words).unwrap()).current_dir(self.home.path(""));
        command.output().unwrap().into()
    }

    fn run(&self, words: &str) -> Finished {
        self.read(&format!("{words} --no-otlp -- sh server.sh"))
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(name)).unwrap()
    }

    fn calls_received(&self) -> usize {
        self.file("received").matches("tools/call").count()
    }
}

fn half() -> Value {
    let number = |name: &str| json!({"type": "object", "properties": {name: {"type": "number"}}, "required": [name]});
    json!({"name": "half", "inputSchema": number("of"), "outputSchema": number("is"), "annotations": {"readOnlyHint": true}})
}

fn reset() -> Value {
    json!({"name": "reset", "description": "Starts afresh.", "inputSchema": {"type": "object"}})
}

impl Finished {
    /// Checks the exit status, and that stdout or stderr has each text.
    #[track_caller]
    fn ends(self, status: i32, texts: &[&str]) -> Self {
        let has = |text: &&str| self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            self.status.code() == Some(status) && texts.iter().all(has),
            "wanted {status} and {texts:?}, got {}:\n{}\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    fn as_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
