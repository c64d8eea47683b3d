"""Programs on the real clients, as their own docs have them. None knows of evalbot. Each case names one."""

import asyncio
import json
import os

import agents
import anthropic
import litellm
import openai
import pydantic_ai
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

QUESTION = "What is the weather in Oslo?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CLAUDE, GPT = "claude-haiku-5-5", "gpt-4o"


def weather(city: str) -> str:
    """Tell the weather.

    Args:
        city: Where.
    """
    return f"It is warm in {city}."


def asked():
    return [{"role": "user", "content": QUESTION}]


def anthropic_runner(stream):
    tools = [anthropic.beta_tool(weather)]
    runner = anthropic.Anthropic().beta.messages.tool_runner(
        model=CLAUDE, max_tokens=99, tools=tools, messages=asked(), stream=stream
    )
    return runner.until_done().content[0].text


async def openai_chat(stream, client=None):
    client, messages = client or openai.AsyncOpenAI(), asked()
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    while True:
        reply = await client.chat.completions.create(model=GPT, messages=messages, tools=tools, stream=stream)
        # A chunk with only the usage has no choice, and would crash this.
        message = [chunk.choices[0].delta async for chunk in reply][0] if stream else reply.choices[0].message  # noqa: RUF015
        if not message.tool_calls:
            return message.content
        [call] = message.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": weather(**json.loads(call.function.arguments))}
        messages += [message.model_dump(exclude_none=True), result]


async def azure(stream):
    return await openai_chat(stream, openai.AsyncAzureOpenAI(api_key=os.environ["OPENAI_API_KEY"], api_version="1"))


def openai_responses(stream):
    client, tools = openai.OpenAI(), [{"type": "function", "name": "weather", "parameters": SCHEMA}]

    def ask(**more):
        reply = client.responses.create(model=GPT, instructions="Be brief.", tools=tools, stream=stream, **more)
        return list(reply)[-1].response if stream else reply

    client.embeddings.create(model="text-embedding-3-small", input=QUESTION, encoding_format="float")
    first = ask(input=QUESTION)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": weather("Oslo")}
    return ask(input=[result], previous_response_id=first.id).output_text


async def gemini(stream):
    client, request = (
        genai.Client(),
        {"model": "gemini-2.5-flash", "contents": QUESTION, "config": {"tools": [weather]}},
    )
    if not stream:
        return client.models.generate_content(**request).text
    return "".join([chunk.text or "" async for chunk in await client.aio.models.generate_content_stream(**request)])


async def langchain(model, stream):
    look_up, messages = tool(weather), asked()
    model = model.bind_tools([look_up])
    while True:
        parts = [part async for part in model.astream(messages)] if stream else [model.invoke(messages)]
        reply = sum(parts[1:], parts[0])
        if not reply.tool_calls:
            return str(reply.text)
        messages += [reply, look_up.invoke(reply.tool_calls[0])]


async def langchain_openai(stream):
    return await langchain(ChatOpenAI(model=GPT), stream)


async def langchain_anthropic(stream):
    return await langchain(ChatAnthropic(model=CLAUDE), stream)


async def litellm_with(model, stream):
    messages, tools = asked(), [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    while True:
        reply = await litellm.acompletion(model=model, messages=messages, tools=tools, stream=stream)
        message = (litellm.stream_chunk_builder([part async for part in reply]) if stream else reply).choices[0].message
        if not message.tool_calls:
            return message.content
        messages += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": weather("Oslo")}]


async def litellm_openai(stream):
    return await litellm_with(f"openai/{GPT}", stream)


async def litellm_anthropic(stream):
    return await litellm_with(f"anthropic/{CLAUDE}", stream)


async def pydantic_ai_with(model, stream):
    agent = pydantic_ai.Agent(model, tools=[weather])
    if not stream:
        return (await agent.run(QUESTION)).output
    async with agent.run_stream(QUESTION) as run:
        return await run.get_output()


async def pydantic_ai_openai(stream):
    return await pydantic_ai_with(f"openai:{GPT}", stream)


async def pydantic_ai_anthropic(stream):
    return await pydantic_ai_with(f"anthropic:{CLAUDE}", stream)


async def openai_agents(stream):
    agent = agents.Agent(name="Weather", model=GPT, tools=[agents.function_tool(weather)])
    if not stream:
        return (await agents.Runner.run(agent, QUESTION)).final_output
    run = agents.Runner.run_streamed(agent, QUESTION)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def answer(case):
    program = globals()[case["program"]]
    if asyncio.iscoroutinefunction(program):
        return await program(case["stream"])
    return await asyncio.get_running_loop().run_in_executor(None, program, case["stream"])
