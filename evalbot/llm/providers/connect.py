"""Makes the client for a server."""

from collections.abc import Callable

from evalbot.errors import Unmeasured
from evalbot.llm.providers.access import Access
from evalbot.llm.providers.base import Provider


def connect(access: Access, warn: Callable[[str], None]) -> Provider:
    """Takes seconds the first time, for the imports."""
    import httpx2

    try:
        if access.provider == "openai":
            from evalbot.llm.providers.openai import OpenAI

            return OpenAI(access, warn)
        from evalbot.llm.providers.claude import Claude

        return Claude(access, warn)
    except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
        message = f"`provider: {access.provider}` cannot be set up. Check `base_url`, the region and any proxy."
        raise Unmeasured(message, str(error)) from None
