// Programs on the real clients, as their own docs have them. None knows of evalbot.
// Each case names one, and may give it an address to use in place of its default, as if that were written in its code.
import { readFileSync } from "node:fs";
import { anthropic, createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI, openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI, { AzureOpenAI } from "openai";
import { z } from "zod";

const prompt = "What is the weather in Oslo?";
const weather = ({ city }) => `It is warm in ${city}.`;

async function vercel(model, stream) {
  const tools = { weather: tool({ inputSchema: z.object({ city: z.string() }), execute: weather }) };
  return (await (stream ? streamText : generateText)({ model, prompt, tools, stopWhen: stepCountIs(3) })).text;
}

function chat(client, stream) {
  const parameters = { type: "object", properties: { city: { type: "string" } } };
  const tools = [{ type: "function", function: { name: "weather", function: weather, parse: JSON.parse, parameters } }];
  const messages = [{ role: "user", content: prompt }];
  return client.chat.completions.runTools({ model: "gpt-4o", messages, tools, stream }).finalContent();
}

const programs = {
  openai_chat: (stream, baseURL) => chat(new OpenAI({ baseURL }), stream),
  azure: (stream, endpoint) => chat(new AzureOpenAI({ endpoint, apiVersion: "1" }), stream),
  vercel_openai: (stream, baseURL) => vercel((baseURL ? createOpenAI({ baseURL }) : openai)("gpt-4o"), stream),
  vercel_anthropic: (stream, baseURL) =>
    vercel((baseURL ? createAnthropic({ baseURL }) : anthropic)("claude-haiku-5-5"), stream),
};

const cases = process.argv[2] ? JSON.parse(process.argv[2]) : [JSON.parse(readFileSync(0, "utf8"))];
for (const { program, stream, url } of cases) console.log(await programs[program](stream, url ?? undefined));
