#!/usr/bin/env node
// The command that npm installs. It runs the native binary from this platform's package, and must
// leave its stdio, signals and exit status as they would be without a launcher.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const { isatty } = require("node:tty");

// A shell exits with these statuses for the same two failures.
const CANNOT_RUN = 126;
const NOT_FOUND = 127;
/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGHUP", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"];
/** @type {NodeJS.Signals[]} */
const FROM_TERMINAL = ["SIGINT", "SIGQUIT", "SIGWINCH"];
const isWindows = process.platform === "win32";

/** @type {(status: number, message: string) => never} */
function fail(status, message) {
  fs.writeSync(2, `toolspan: ${message}\n`);
  process.exit(status);
}

/** @returns {string} */
function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `@toolspan/${platform}`;
  if (!(name in require("./package.json").optionalDependencies)) {
    fail(NOT_FOUND, `there is no binary for ${platform}. Build toolspan from its source instead.`);
  }
  try {
    return require.resolve(`${name}/bin/toolspan${isWindows ? ".exe" : ""}`);
  } catch {
    const limit = process.platform === "linux" ? " It needs glibc, so npm skips it on musl." : "";
    fail(
      NOT_FOUND,
      `the package ${name}, which holds the binary, is not installed. ` +
        `Install toolspan again, with its optional dependencies.${limit}`,
    );
  }
}

/** @type {(binary: string, error: NodeJS.ErrnoException) => never} */
function failToRun(binary, error) {
  fail(CANNOT_RUN, `cannot run ${binary}: ${error.code}`);
}

/**
 * Runs the binary as a child, for a Node that cannot replace its own process.
 * @param {string} binary
 * @param {string[]} args
 */
function supervise(binary, args) {
  // A terminal signals the child too, and Node cannot tell who sent a signal.
  const received = isatty(0) ? FROM_TERMINAL : [];
  // The handlers come first, because a signal may be sent as soon as the child has started.
  for (const signal of [...FORWARDED, ...FROM_TERMINAL]) {
    process.on(signal, () => {
      // On Windows, only a console sends signals, and `kill` would end the child at once.
      if (!isWindows && !received.includes(signal)) child.kill(signal);
    });
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => failToRun(binary, error));
  child.on("exit", (status, signal) => (signal ? dieBy(signal) : process.exit(status)));
  if (!isWindows) releaseStdio();
}

/** Leaves the child with the only copies of stdin and stdout, so the host sees it close them. */
function releaseStdio() {
  for (const descriptor of [0, 1]) {
    fs.closeSync(descriptor);
    // This takes the freed number, which Node must not reuse for a file of its own.
    fs.openSync(os.devNull, "r+");
  }
}

/**
 * Removing a signal's last listener restores its default action, even if Node had ignored it.
 * @param {NodeJS.Signals} signal
 */
function restoreDefault(signal) {
  process.on(signal, () => {}).removeAllListeners(signal);
}

/** @param {NodeJS.Signals} signal */
function dieBy(signal) {
  if (signal !== "SIGKILL") restoreDefault(signal);
  process.kill(process.pid, signal);
  // A container's first process cannot be ended by its own signal.
  process.exit(128 + os.constants.signals[signal]);
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  // A failed `execve` would abort Node with a stack trace.
  fs.accessSync(binary, fs.constants.X_OK);
} catch (error) {
  failToRun(binary, /** @type {NodeJS.ErrnoException} */ (error));
}
if (process.execve && !isWindows) {
  // Node ignores this signal, and the server would inherit that.
  restoreDefault("SIGXFSZ");
  process.execve(binary, [binary, ...args], process.env);
} else {
  supervise(binary, args);
}
