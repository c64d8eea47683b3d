// Programs on the real clients, as their own docs have them. None knows of evalbot. The case on stdin names one.
import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";

const prompt = "What is the weather in Oslo?";
const weather = ({ city }) => `It is warm in ${city}.`;

async function vercel(model, stream) {
  const tools = { weather: tool({ inputSchema: z.object({ city: z.string() }), execute: weather }) };
  return (await (stream ? streamText : generateText)({ model, prompt, tools, stopWhen: stepCountIs(3) })).text;
}

const programs = {
  openai(stream) {
    const parameters = { type: "object", properties: { city: { type: "string" } } };
    const tools = [{ type: "function", function: { name: "weather", function: weather, parse: JSON.parse, parameters } }];
    const messages = [{ role: "user", content: prompt }];
    return new OpenAI().chat.completions.runTools({ model: "gpt-4o", messages, tools, stream }).finalContent();
  },
  vercel_openai: (stream) => vercel(openai("gpt-4o"), stream),
  vercel_anthropic: (stream) => vercel(anthropic("claude-haiku-5-5"), stream),
};

const { program, stream } = JSON.parse(readFileSync(0, "utf8"));
console.log(await programs[program](stream));
