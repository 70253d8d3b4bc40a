//! Derives a readable name for a server from its command. The name is that of the package or
//! script, and not of the launcher that runs it.

use std::env::{current_dir, home_dir};
use std::path::Path;

use toolspan_core::record::header::Target;
use toolspan_core::redact::is_credential_flag;
use toolspan_core::text::is_among;
use toolspan_core::url::{bare_host, is_loopback, port_of};

/// Launchers are programs that run something else.
const LAUNCHERS: &str = "bash bun bunx cargo cmd deno docker dotnet env go java node npm npx php pipx pnpm pnpx podman \
    poetry py python ruby sh ts-node tsx uv uvx wsl yarn zsh";
/// The subcommands of launchers.
const VERBS: &str = "/c dlx exec run start tool x";
/// The launchers' flags that take a value.
const VALUE_FLAGS: &str = "-cp -p -r -w --env-file --extra --from --import --index --index-url --loader --manifest-path --package \
    --python --registry --require --spec --with";
/// Docker's flags that take no value. Those that take one are too many to list.
const DOCKER_SWITCHES: &str =
    "-d -i -it -q -t -ti --init --interactive --privileged --quiet --read-only --rm --tty";
/// The launchers' flags that name the project's folder.
const FOLDER_FLAGS: &str = "--cwd --directory --prefix --project";
/// These names do not identify a server, so the folder or scope around them is used instead.
const GENERIC: &str =
    ". .. __main__ app bin build cli dist index lib main mcp mcp-server server src";
const EXTENSIONS: &str = "bat cjs cmd dll exe jar js mjs php py rb sh ts";
/// The extensions of each language's scripts.
const LANGUAGES: [&str; 4] = ["py", "js mjs cjs ts", "rb", "php"];

/// The target and the default name of the server at `url`. Local servers differ only by port.
pub fn upstream_target(url: &http::Uri) -> (Target, String) {
    let (host, port) = (bare_host(url.host().unwrap_or_default()).to_owned(), port_of(url));
    let name = if is_loopback(&host) { format!("{host}:{port}") } else { host.clone() };
    (Target::Upstream { host, port }, name)
}

pub fn server_name(command: &[String]) -> String {
    let current = current_dir().unwrap_or_default();
    // The folders above the home folder are left out, since its name is a person's.
    let in_home = home_dir().and_then(|home| Some(current.strip_prefix(home).ok()?.to_owned()));
    let project = name_in(&in_home.as_ref().unwrap_or(&current).to_string_lossy());
    name_of(command, &current, project.filter(|name| !is_among(name, GENERIC)))
}

/// `project` is the name of `current`, the folder that the command runs in.
fn name_of(command: &[String], current: &Path, project: Option<String>) -> String {
    let mut runs_project = false;
    let mut arguments = command.iter().map(String::as_str);
    let (mut launcher, mut folder) = ("mcp-server", "");
    while let Some(argument) = arguments.next() {
        let file = argument.rsplit(['/', '\\']).next().unwrap_or(argument);
        let program =
            stem(file).trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        let is_docker = is_among(launcher, "docker podman");
        let takes_value = if is_docker {
            argument.starts_with('-')
                && !argument.contains('=')
                && !is_among(argument, DOCKER_SWITCHES)
        } else {
            is_among(argument, VALUE_FLAGS) || is_credential_flag(argument)
        };
        let runs_script =
            is_among(program, "mcp fastmcp") && arguments.clone().next() == Some("run");
        if takes_value {
            arguments.next();
        } else if is_among(argument, "-c -e --eval") {
            // What follows is code, which may hold anything.
            runs_project = false;
            break;
        } else if is_among(argument, FOLDER_FLAGS) {
            folder = arguments.next().unwrap_or_default();
        } else if !is_docker && (is_among(program, LAUNCHERS) || runs_script) {
            launcher = program;
        } else if is_among(argument, VERBS) {
            runs_project = is_among(argument, "run start");
        } else if !argument.starts_with('-') && !is_assignment(argument) {
            let name = name_in(&format!("{folder}/{argument}"));
            if name.as_deref() == Some("mcp-remote")
                && let Some(host) = arguments.find_map(host_of)
            {
                return host;
            }
            let script = current.join(folder).join(argument);
            return name.map_or(launcher.into(), |name| distinct(name, file, &script, project));
        }
    }
    let project = if runs_project { project } else { None };
    name_in(folder).or(project).unwrap_or(launcher.into())
}

/// Adds to a name that another server is likely to have too. `file` is the last part of `script`,
/// as the command spells it.
fn distinct(name: String, file: &str, script: &Path, project: Option<String>) -> String {
    if is_among(&name, GENERIC) {
        let is_local = script.exists() || script.with_extension("py").exists();
        let file = if stem(file) == file { &name } else { file };
        match project {
            Some(project) if is_local && file == "." => project,
            Some(project) if is_local => format!("{project}/{file}"),
            _ => file.into(),
        }
    } else if !has_twin(script) {
        name
    } else if name == stem(file) {
        file.into()
    } else {
        format!("{name}/{file}")
    }
}

/// Whether a script of the same name, in another language, lies beside this one.
fn has_twin(script: &Path) -> bool {
    let own = script.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let (same, others): (Vec<&str>, Vec<&str>) =
        LANGUAGES.into_iter().partition(|language| is_among(own, language));
    let mut extensions = others.into_iter().flat_map(|language| language.split(' '));
    !same.is_empty() && extensions.any(|extension| script.with_extension(extension).is_file())
}

fn is_assignment(argument: &str) -> bool {
    argument.split_once('=').is_some_and(|(_, value)| !value.starts_with('='))
}

fn host_of(url: &str) -> Option<String> {
    url.parse::<http::Uri>().ok().filter(|url| url.scheme().is_some())?.host().map(String::from)
}

/// Finds the name in a path, in a package with its scope and version, or in an image with its tag.
fn name_in(argument: &str) -> Option<String> {
    let parts = argument.split(['?', '#']).next()?.rsplit(['/', '\\']);
    let mut names = parts
        .filter_map(|part| part.trim_start_matches('@').split(['@', ':', '=', '[']).next())
        .map(stem)
        .filter(|name| !name.is_empty());
    names.clone().find(|name| !is_among(name, GENERIC)).or(names.next()).map(String::from)
}

fn stem(file: &str) -> &str {
    file.rsplit_once('.')
        .filter(|(_, extension)| is_among(extension, EXTENSIONS))
        .map_or(file, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_server_and_not_its_launcher() {
        for (command, name) in [
            ("npx -y @modelcontextprotocol/server-filesystem@1.2 /home", "server-filesystem"),
            ("cmd /c npx.cmd @playwright/mcp@latest", "playwright"),
            ("uvx --from git+https://host/x mcp-server-git==0.6 --repository .", "mcp-server-git"),
            ("uv --directory /srv/x run weather.py", "weather"),
            (
                "docker run -i --rm -e TOKEN -v /a:/b ghcr.io/github/github-mcp-server:v1",
                "github-mcp-server",
            ),
            ("/usr/bin/node /srv/notes/dist/index.js", "notes"),
            (r"C:\Python\python3.12.exe -u -m mcp_server_time", "mcp_server_time"),
            ("env API_KEY=secret ./bin/billing --stdio", "billing"),
            ("npx mcp-remote https://mcp.example.com/secret/sse", "mcp.example.com"),
            ("uv run --with mcp mcp run /a/weather.py", "weather"),
            ("uv --directory /srv/weather run fastmcp run main.py", "weather"),
            ("docker run --net host --cap-drop=ALL mcp/fetch", "fetch"),
            ("npm --prefix /srv/notes start", "notes"),
            ("npx --api-key secret notes", "notes"),
            ("/opt/acme/mcp --stdio", "acme"),
            ("python server.py", "server.py"),
            ("node server.mjs", "server.mjs"),
            ("sh -c TOKEN=secret", "sh"),
        ] {
            assert_eq!(name_of(&words(command), Path::new("/missing"), None), name, "{command}");
        }
    }

    #[test]
    fn servers_that_would_share_a_name_are_told_apart() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("a")).unwrap();
        for file in "server.py server.mjs main.py time.py time.js git.ts git.js a/app.py a/app.rb"
            .split(' ')
        {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        for (command, name) in [
            ("python server.py", "notes/server.py"),
            ("node ./server.mjs", "notes/server.mjs"),
            ("python -m main", "notes/main"),
            ("python time.py", "time.py"),
            ("node git.js", "git"),
            ("ruby a/app.rb", "a/app.rb"),
            ("node .", "notes"),
            ("npm start", "notes"),
            ("cargo run -q", "notes"),
            ("npx mcp-server@1", "mcp-server"),
        ] {
            let project = Some("notes".into());
            assert_eq!(name_of(&words(command), folder.path(), project), name, "{command}");
        }
    }

    fn words(command: &str) -> Vec<String> {
        command.split(' ').map(String::from).collect()
    }
}
