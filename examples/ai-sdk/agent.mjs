// A coding agent on the AI SDK (npm: ai, @ai-sdk/openai-compatible, zod), for any OpenAI-compatible model:
//
//   MODEL_URL=http://localhost:11434/v1 MODEL=NAME remit worker --repo . --allow 'npm test' -- node agent.mjs
//
// It knows nothing of Remit. The worker gives it a worktree, runs the checks, and starts it again with what failed.
import { readFile, writeFile } from 'node:fs/promises';
import { resolve, sep } from 'node:path';
import { text } from 'node:stream/consumers';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { stepCountIs, tool, ToolLoopAgent } from 'ai';
import { z } from 'zod';

const { MODEL_URL: baseURL, MODEL_KEY: apiKey, MODEL } = process.env;

function inFolder(path) {
  if (resolve(path).startsWith(process.cwd() + sep)) return path;
  throw new Error(`${path} is outside the task's folder.`);
}

const agent = new ToolLoopAgent({
  model: createOpenAICompatible({ name: 'model', baseURL, apiKey })(MODEL),
  stopWhen: stepCountIs(30),
  tools: {
    read_file: tool({
      description: 'Read a file of the project.',
      inputSchema: z.object({ path: z.string() }),
      execute: ({ path }) => readFile(inFolder(path), 'utf8'),
    }),
    write_file: tool({
      description: 'Replace a file of the project.',
      inputSchema: z.object({ path: z.string(), content: z.string() }),
      execute: ({ path, content }) => writeFile(inFolder(path), content).then(() => 'Written.'),
    }),
  },
});

const answer = await agent.generate({ prompt: await text(process.stdin) });
console.log(answer.text);
