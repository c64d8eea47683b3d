"""`prompt: FILE`, a Jinja template that evalbot fills in and sends to a model."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalbot.errors import Invalid
from evalbot.files.validation import explain
from evalbot.llm.base import Prompt, Question
from evalbot.llm.spec import ModelSpec
from evalbot.options import Text
from evalbot.process.child import Reply
from evalbot.process.tasks import map_limited
from evalbot.records import Variant
from evalbot.targets.base import DEFAULT_CONCURRENCY, Answerer, Call, Setting, Target

Templates = Callable[[str], Callable[[Mapping[str, Any]], str]]


class PromptTarget(Target, ModelSpec):
    runs_code = False

    prompt: Text
    system: Text | None = None

    def files(self) -> list[str]:
        return [self.prompt, *filter(None, [self.system])]

    def models(self, variants: Sequence[Variant]) -> list[ModelSpec]:
        return list(dict.fromkeys(self._varied(variant)._model() for variant in variants))

    def check(self, root: Path, variants: Sequence[Variant]) -> None:
        templates = _templates(root)
        for variant in variants:
            varied = self._varied(variant)
            if fault := varied.fault():
                raise Invalid(f"In the variant `{variant.label}`: {fault}" if variant.label else fault)
            for name in varied.files():
                templates(name)

    @asynccontextmanager
    async def serve(self, setting: Setting) -> AsyncIterator[Answerer]:
        once = partial(self._once, setting, _templates(setting.where.root))
        yield partial(map_limited, once, setting.concurrency or DEFAULT_CONCURRENCY)

    async def _once(self, setting: Setting, templates: Templates, call: Call) -> Reply:
        varied, values = self._varied(call.variant), self.values(call)
        try:
            text = templates(varied.prompt)(values)
            system = templates(varied.system)(values) if varied.system else ""
        except Invalid as error:
            return Reply(error=error.message)
        if not text.strip():
            return Reply(error=f"{varied.prompt}: the prompt is empty for this case.")
        question = Question(Prompt(text, system if system.strip() else None), read=str, draw=(call.repeat,))
        # Such a model is part of the checkout: one reply for both sides would hide a change in it.
        private = varied.provider == "python" or bool(setting.start and varied.base_url)
        answer = await setting.gateway.ask(varied._model(), question, setting.host, setting.timeout, private=private)
        return Reply(answer.value, answer.error, answer.seconds, answer.fault, answer.usage)

    def _varied(self, variant: Variant) -> "PromptTarget":
        """The target, with each key that the variant sets."""
        keys = {key: value for key, value in variant.settings.items() if key in _VARIABLE}
        if not keys:
            return self
        if isinstance(keys.get("model"), dict):
            keys = keys.pop("model") | keys
        try:
            return self.model_validate(self.model_dump(by_alias=True, exclude_unset=True) | keys)
        except ValidationError as error:
            raise explain(error, lambda _: f"In the variant `{variant.label}`") from None

    def _model(self) -> ModelSpec:
        return ModelSpec(**self.model_dump(include=set(ModelSpec.model_fields), exclude_defaults=True))


_VARIABLE = {"prompt", "system", *ModelSpec.model_fields}


def _templates(root: Path) -> Templates:
    from evalbot.targets.sandbox import Sandbox

    return cache(Sandbox(root).file)
