"""The judge's calls and nothing else, on the anthropic SDK."""

import asyncio
import json
import sys
from pathlib import Path

from anthropic import AsyncAnthropic

settings = json.loads(sys.argv[1])


async def main():
    slots = asyncio.Semaphore(settings["at_once"])

    async def judge(case):
        messages = [{"role": "user", "content": f"{settings['rubric']}\n\n{case['input']}"}]
        async with slots:
            reply = await client.messages.create(model=settings["model"], max_tokens=1024, messages=messages)
        return json.loads(reply.content[0].text)

    cases = map(json.loads, Path("cases.jsonl").read_text().splitlines())
    async with AsyncAnthropic() as client:
        Path("out/results.json").write_text(json.dumps(await asyncio.gather(*map(judge, cases))))


asyncio.run(main())
