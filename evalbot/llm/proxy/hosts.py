"""Which hosts serve models. The proxy reads the requests to these, and tunnels all others."""

import re
from collections.abc import Iterable
from ipaddress import ip_address, ip_network

WELL_KNOWN = (
    "api.openai.com",
    "*.api.openai.com",
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
    "aiplatform.googleapis.com",
    "*-aiplatform.googleapis.com",
    "aiplatform.*.rep.googleapis.com",
    "bedrock-runtime.*.amazonaws.com",
    "bedrock-runtime-fips.*.amazonaws.com",
    "*.bedrock-runtime.*.vpce.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "*.openai.azure.com",
    "*.openai.azure.us",
    "*.cognitiveservices.azure.com",
    "*.services.ai.azure.com",
    "*.inference.ai.azure.com",
    "*.*.models.ai.azure.com",
    "models.github.ai",
    "openrouter.ai",
    "ai-gateway.vercel.sh",
    "gateway.ai.cloudflare.com",
    "api.portkey.ai",
    "oai.helicone.ai",
    "anthropic.helicone.ai",
    "ai-gateway.helicone.ai",
    "router.huggingface.co",
    "api.groq.com",
    "api.deepseek.com",
    "api.mistral.ai",
    "codestral.mistral.ai",
    "api.cohere.com",
    "api.cohere.ai",
    "api.x.ai",
    "api.together.xyz",
    "api.together.ai",
    "api.fireworks.ai",
    "api.perplexity.ai",
    "api.cerebras.ai",
    "api.voyageai.com",
    "api.sambanova.ai",
    "api.deepinfra.com",
    "api.moonshot.ai",
    "api.minimax.io",
    "api.z.ai",
    "dashscope.aliyuncs.com",
    "dashscope-intl.aliyuncs.com",
    "integrate.api.nvidia.com",
)


def pattern_for(hosts: Iterable[str]) -> re.Pattern[str]:
    """Matches the `host:port` of these and of the well-known hosts. One that names no port stands for every port."""
    choices = []
    for host in (*WELL_KNOWN, *hosts):
        name = re.escape(host.lower()).replace(r"\*", r"[\w-]+")
        choices.append(name if re.search(r":\d+$", host) else rf"{name}:\d+")
    return re.compile("|".join(choices))


def is_listed(host: str, port: int, no_proxy: str) -> bool:
    """Whether `NO_PROXY` exempts a host: by its name or a parent's, with or without a port, or by its network."""
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or f".{host}".endswith(f".{name}") or _is_in_network(host, entry):
            return True
    return False


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
