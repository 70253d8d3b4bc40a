// A server on the TypeScript SDK whose tools call HTTP APIs with Node's own `fetch`.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer(
  { name: "interop-ts-api-server", version: "1.0.0" },
  { capabilities: { logging: {} } },
);

/** @type {(text: string, isError?: boolean) => object} */
const result = (text, isError = false) => ({ content: [{ type: "text", text }], isError });

server.registerTool(
  "fetch",
  { inputSchema: { url: z.string(), seconds: z.number().optional() } },
  async ({ url, seconds }) => {
    try {
      const response = await fetch(url, { signal: seconds && AbortSignal.timeout(seconds * 1e3) });
      const text = await response.text();
      return response.ok ? result(text) : result("It did not work.", true);
    } catch (error) {
      return result(`${error.name}: ${error.cause?.code ?? error.message}`, true);
    }
  },
);

server.registerTool("log", { inputSchema: { text: z.string() } }, async ({ text }) => {
  await server.sendLoggingMessage({ level: "warning", data: text });
  return result("Logged.");
});

// The SDK cannot catch an exception that is thrown outside the tool's own promise.
server.registerTool("crash", {}, () => {
  setImmediate(() => {
    throw new RangeError("no such shelf");
  });
  return new Promise(() => {});
});

await server.connect(new StdioServerTransport());
