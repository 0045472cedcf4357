"""Checking the functions that users hand in."""

import inspect


def require_async(function: object, role: str) -> None:
    """Raise TypeError unless `function` is an async def. `role` names it in the message."""
    if not (inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)):
        raise TypeError(
            f"the {role} {getattr(function, '__name__', function)!r} must be an async def; "
            "run blocking code inside it with asyncio.to_thread"
        )
