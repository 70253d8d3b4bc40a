// Starts a server from its entry in a config, as a host does, and calls its `echo` tool.
//
//   node ts_host.mjs CONFIG NAME
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [config, name] = process.argv.slice(2);
const { command, args, env } = JSON.parse(readFileSync(config, "utf8")).mcpServers[name];

// The SDK passes on a few of its own variables, such as HOME and PATH, if it has them.
for (const variable of Object.keys(process.env)) delete process.env[variable];

const client = new Client({ name: "interop-ts-host", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args, env, cwd: "/" }));
try {
  const result = await client.callTool({ name: "echo", arguments: { message: "hello" } });
  assert.equal(result.content[0].text, "Echo: hello");
} finally {
  await client.close();
}
