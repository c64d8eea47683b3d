"""Programs on the real clients, as their own docs have them. None knows of evalbot.

Each case names one, and may give it an address to use in place of its default, as if that were written in its code.
"""

import asyncio
import json
import os
import sys

import agents
import anthropic
import boto3
import groq
import litellm
import openai
import pydantic_ai
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from llama_index.llms.openai import OpenAI as LlamaOpenAI
from mistralai.client import Mistral
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

QUESTION = "What is the weather in Oslo?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CLAUDE, GPT, GEMINI = "claude-haiku-5-5", "gpt-4o", "gemini-2.5-flash"
CLAUDE_ON_BEDROCK = f"global.anthropic.{CLAUDE}-v1:0"


def weather(city: str) -> str:
    """Tell the weather.

    Args:
        city: Where.
    """
    return f"It is warm in {city}."


def asked():
    return [{"role": "user", "content": QUESTION}]


def given(**options):
    return {name: value for name, value in options.items() if value}


def anthropic_runner(stream, url):
    tools = [anthropic.beta_tool(weather)]
    runner = anthropic.Anthropic(base_url=url).beta.messages.tool_runner(
        model=CLAUDE, max_tokens=99, tools=tools, messages=asked(), stream=stream
    )
    return runner.until_done().content[0].text


def claude(client, model, stream):
    if not stream:
        return client.messages.create(model=model, max_tokens=99, messages=asked()).content[0].text
    with client.messages.stream(model=model, max_tokens=99, messages=asked()) as reply:
        return reply.get_final_text()


def anthropic_messages(stream, url):
    return claude(anthropic.Anthropic(base_url=url), CLAUDE, stream)


def anthropic_bedrock(stream, url):
    return claude(anthropic.AnthropicBedrock(base_url=url), CLAUDE_ON_BEDROCK, stream)


def anthropic_vertex(stream, url):
    token = os.environ["VERTEX_ACCESS_TOKEN"]
    client = anthropic.AnthropicVertex(region="us-east5", project_id="shop", access_token=token, base_url=url)
    return claude(client, CLAUDE, stream)


def boto3_converse(stream, url):
    client = boto3.Session().client("bedrock-runtime", endpoint_url=url)
    request = {"modelId": CLAUDE_ON_BEDROCK, "messages": [{"role": "user", "content": [{"text": QUESTION}]}]}
    if not stream:
        return client.converse(**request)["output"]["message"]["content"][0]["text"]
    events = client.converse_stream(**request)["stream"]
    return "".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event)


def boto3_invoke(stream, url):
    client = boto3.Session().client("bedrock-runtime", endpoint_url=url)
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": asked()})
    if not stream:
        return json.load(client.invoke_model(modelId=CLAUDE_ON_BEDROCK, body=body)["body"])["content"][0]["text"]
    chunks = client.invoke_model_with_response_stream(modelId=CLAUDE_ON_BEDROCK, body=body)["body"]
    return "".join(json.loads(chunk["chunk"]["bytes"]).get("delta", {}).get("text", "") for chunk in chunks)


async def chat(client, model, stream):
    messages, tools = asked(), [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    while True:
        reply = await client.chat.completions.create(model=model, messages=messages, tools=tools, stream=stream)
        # A chunk with only the usage has no choice, and would crash this.
        message = [chunk.choices[0].delta async for chunk in reply][0] if stream else reply.choices[0].message  # noqa: RUF015
        if not message.tool_calls:
            return message.content
        [call] = message.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": weather(**json.loads(call.function.arguments))}
        messages += [message.model_dump(exclude_none=True), result]


async def openai_chat(stream, url):
    return await chat(openai.AsyncOpenAI(base_url=url), GPT, stream)


async def azure(stream, url):
    return await chat(openai.AsyncAzureOpenAI(api_version="1", azure_endpoint=url), GPT, stream)


async def groq_chat(stream, url):
    return await chat(groq.AsyncGroq(base_url=url), "llama-3.3-70b-versatile", stream)


def mistral(stream, url):
    client = Mistral(api_key=os.environ["MISTRAL_API_KEY"], server_url=url)
    request = {"model": "mistral-small-latest", "messages": asked()}
    if not stream:
        return client.chat.complete(**request).choices[0].message.content
    return "".join(event.data.choices[0].delta.content or "" for event in client.chat.stream(**request))


def openai_responses(stream, url):
    client, tools = openai.OpenAI(base_url=url), [{"type": "function", "name": "weather", "parameters": SCHEMA}]

    def ask(**more):
        reply = client.responses.create(model=GPT, instructions="Be brief.", tools=tools, stream=stream, **more)
        return list(reply)[-1].response if stream else reply

    client.embeddings.create(model="text-embedding-3-small", input=f"{QUESTION} {stream}", encoding_format="float")
    first = ask(input=QUESTION)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": weather("Oslo")}
    return ask(input=[result], previous_response_id=first.id).output_text


async def gemini(stream, url):
    client = genai.Client(http_options=given(base_url=url))
    request = {"model": GEMINI, "contents": QUESTION, "config": {"tools": [weather]}}
    if not stream:
        return client.models.generate_content(**request).text
    return "".join([chunk.text or "" async for chunk in await client.aio.models.generate_content_stream(**request)])


def gemini_interactions(stream, url):
    client = genai.Client(http_options=given(base_url=url))
    reply = client.interactions.create(model=GEMINI, input=QUESTION, stream=stream)
    if not stream:
        return reply.output_text
    return "".join(event.delta.text for event in reply if event.event_type == "step.delta")


def llama_index(stream, url):
    model = LlamaOpenAI(model=GPT, api_base=url)
    return list(model.stream_complete(QUESTION))[-1].text if stream else model.complete(QUESTION).text


async def langchain(model, stream):
    look_up, messages = tool(weather), asked()
    model = model.bind_tools([look_up])
    while True:
        parts = [part async for part in model.astream(messages)] if stream else [model.invoke(messages)]
        reply = sum(parts[1:], parts[0])
        if not reply.tool_calls:
            return str(reply.text)
        messages += [reply, look_up.invoke(reply.tool_calls[0])]


async def langchain_openai(stream, url):
    return await langchain(ChatOpenAI(model=GPT, **given(base_url=url)), stream)


async def langchain_anthropic(stream, url):
    return await langchain(ChatAnthropic(model=CLAUDE, **given(base_url=url)), stream)


async def litellm_with(model, stream, url):
    messages, tools = asked(), [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    while True:
        reply = await litellm.acompletion(model=model, messages=messages, tools=tools, stream=stream, api_base=url)
        message = (litellm.stream_chunk_builder([part async for part in reply]) if stream else reply).choices[0].message
        if not message.tool_calls:
            return message.content
        messages += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": weather("Oslo")}]


async def litellm_openai(stream, url):
    return await litellm_with(f"openai/{GPT}", stream, url)


async def litellm_anthropic(stream, url):
    return await litellm_with(f"anthropic/{CLAUDE}", stream, url)


async def pydantic_ai_with(model, stream):
    agent = pydantic_ai.Agent(model, tools=[weather])
    if not stream:
        return (await agent.run(QUESTION)).output
    async with agent.run_stream(QUESTION) as run:
        return await run.get_output()


async def pydantic_ai_openai(stream, url):
    model = OpenAIResponsesModel(GPT, provider=OpenAIProvider(base_url=url)) if url else f"openai:{GPT}"
    return await pydantic_ai_with(model, stream)


async def pydantic_ai_anthropic(stream, url):
    model = AnthropicModel(CLAUDE, provider=AnthropicProvider(base_url=url)) if url else f"anthropic:{CLAUDE}"
    return await pydantic_ai_with(model, stream)


async def openai_agents(stream, url):
    model = agents.OpenAIResponsesModel(GPT, openai.AsyncOpenAI(base_url=url)) if url else GPT
    agent = agents.Agent(name="Weather", model=model, tools=[agents.function_tool(weather)])
    if not stream:
        return (await agents.Runner.run(agent, QUESTION)).final_output
    run = agents.Runner.run_streamed(agent, QUESTION)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def answer(case):
    program = globals()[case["program"]]
    if asyncio.iscoroutinefunction(program):
        return await program(case["stream"], case["url"])
    return await asyncio.get_running_loop().run_in_executor(None, program, case["stream"], case["url"])


async def main(cases):
    for case in cases:
        print(await answer(case))


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
