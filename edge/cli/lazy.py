"""A command group that imports a subcommand only when it is run."""

import gc
import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import click

from edge.core.errors import LactoscreenError


class Lazy(NamedTuple):
    """A subcommand at "module:name", its line in the help, and the extra that it needs."""

    target: str
    summary: str
    extra: str | None = None


class LazyGroup(click.Group):
    def __init__(self, *args: Any, lazy: Mapping[str, Lazy], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return None
        module, name = self._lazy[cmd_name].target.split(":")
        # What an import makes lives as long as the process, so collecting it is wasted time.
        gc.disable()
        try:
            command: click.Command = getattr(importlib.import_module(module), name)
        finally:
            gc.freeze()
            gc.enable()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            missing = (error.name or "").partition(".")[0]
            extra = _EXTRA_OF.get(missing) or ctx.meta.get("extra")
            raise LactoscreenError(
                f"this needs {missing}, which is not installed"
                + (f"; in the lactoscreen checkout, run: pip install '.[{extra}]'" if extra else "")
            ) from error

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in self._lazy and (extra := self._lazy[args[0]].extra):
            ctx.meta["extra"] = extra
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, lazy.summary) for name, lazy in self._lazy.items()])


_EXTRA_OF = dict.fromkeys(
    ["torch", "torchvision", "timm", "umap", "onnxscript", "safetensors"], "nets"
)
