"""Messages to a prompt, through the model's own chat template.

A template comes from a GGUF file, so it runs in jinja2's sandbox. While it runs, every character of
the caller's text that could open a special token is swapped for a stand-in, and swapped back only
after the template's own markup has been found. No text can therefore forge markup.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from edgegram.errors import ModelError, UsageError
from edgegram.grammar import exact_json
from edgegram.runtime.tokenizer import Tokenizer

Message = Mapping[str, Any]

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
# Lone surrogates stand in: no valid text holds one, and any in the caller's is replaced.
_FIRST_STAND_IN = 0xD800
_END_MARK = "\udfff"
_NO_SURROGATES = dict.fromkeys(range(0xD800, 0xE000), "\ufffd")
_PLAIN_TEMPLATE = (
    "{% for message in messages %}"
    "{% if message.role != 'system' %}{{ message.role | capitalize }}:\n{% endif %}"
    "{{ message.content }}\n\n{% endfor %}Assistant:\n"
)

_log = logging.getLogger("edgegram")


class Chat:
    def __init__(self, template: str | None, tokenizer: Tokenizer, eos: int, name: str) -> None:
        self.template = template
        self._tokenizer = tokenizer
        self._name = name
        self._compiled: jinja2.Template | None = None
        self._spellings = {
            "bos_token": tokenizer.spelling(-1 if tokenizer.bos is None else tokenizer.bos),
            "eos_token": tokenizer.spelling(eos),
        }
        openers = sorted({spelling[0] for spelling in tokenizer.special})
        self._restore = dict(enumerate(openers, _FIRST_STAND_IN))
        self._disguise = _NO_SURROGATES | {ord(c): chr(code) for code, c in self._restore.items()}
        self._takes_system = True

    @property
    def uses_tools(self) -> bool:
        return "tools" in (self.template or "")

    @property
    def can_think(self) -> bool:
        return any(sign in (self.template or "") for sign in ("enable_thinking", THINK_OPEN))

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Any] | None = None,
        thinking: bool = False,
    ) -> list[int]:
        """The prompt for the assistant's next turn. With `thinking`, it ends inside a thought."""
        text = self._text(self._disguised(messages), tools, thinking)
        is_open = text.rstrip().endswith(THINK_OPEN)
        if is_open and not thinking:
            text += f"\n{THINK_CLOSE}\n\n"
        elif thinking and not is_open and THINK_OPEN in (self.template or ""):
            text += f"{THINK_OPEN}\n"
        return self._tokens(text)

    def prefix(
        self,
        messages: Sequence[Message],
        tools: Sequence[Any] | None = None,
        thinking: bool = False,
    ) -> list[int]:
        """What every prompt starts with whose last message goes on from this one's content."""
        *earlier, last = self._disguised(messages)
        last["content"] = (last.get("content") or "") + _END_MARK
        text, found, _ = self._text([*earlier, last], tools, thinking).partition(_END_MARK)
        # The last token may merge with the text that follows it.
        return self._tokens(text)[:-1] if found else []

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.with_bos(self._tokenizer.markup(text, self._restore))

    def _disguised(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.translate(self._disguise)
        if isinstance(value, Mapping):
            return {self._disguised(key): self._disguised(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._disguised(item) for item in value]
        return value

    def _text(self, messages: list[Any], tools: Sequence[Any] | None, thinking: bool) -> str:
        template = self._compiled or self._compile()
        if not self._takes_system:
            messages = list(_without_system(messages))
        variables = {"tools": self._disguised(tools)} if tools else {}
        try:
            return self._run(template, messages, enable_thinking=thinking, **variables)
        except jinja2.exceptions.SecurityError as error:
            raise ModelError(f"the chat template of {self._name} is unsafe: {error}") from None
        except Exception as error:  # A template is a program, and can fail in any way.
            cause = str(error).translate(self._restore)
            raise UsageError(f"the chat template of {self._name} refused: {cause}") from None

    def _run(self, template: jinja2.Template, messages: list[Any], **variables: Any) -> str:
        return template.render(
            messages=messages, add_generation_prompt=True, **self._spellings, **variables
        )

    def _compile(self) -> jinja2.Template:
        """The model's template if it can show a user's message, or else the plain one."""
        user, system = ({"role": role, "content": f"{role}{_END_MARK}"} for role in _PROBED_ROLES)
        problem = "has no chat template"
        try:
            template = _sandbox().from_string(self.template or "")
            works = user["content"] in self._run(template, [user])
        except Exception as error:
            works, problem = False, f"has a chat template that fails ({error})"
        if not works:
            _log.warning("%s %s, so it gets a plain prompt", self._name, problem)
            self.template = None
            template = _sandbox(keep_blanks=True).from_string(_PLAIN_TEMPLATE)
        try:
            self._takes_system = system["content"] in self._run(template, [system, user])
        except Exception:
            self._takes_system = False
        self._compiled = template
        return template


_PROBED_ROLES = ("user", "system")


def _without_system(messages: list[Any]) -> Iterator[Any]:
    """The messages with each system turn moved to the start of the next user turn."""
    pending: list[str] = []
    for message in messages:
        if message.get("role") == "system":
            pending.append(message.get("content") or "")
        elif pending and message.get("role") == "user":
            yield {**message, "content": "\n\n".join([*pending, message.get("content") or ""])}
            pending = []
        else:
            yield message
    if pending:
        yield {"role": "user", "content": "\n\n".join(pending)}


def _sandbox(keep_blanks: bool = False) -> jinja2.Environment:
    """The environment that templates are written for: that of Hugging Face's transformers."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=not keep_blanks,
        lstrip_blocks=not keep_blanks,
        keep_trailing_newline=keep_blanks,
        extensions=["jinja2.ext.loopcontrols"],
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    # The day alone: the time would change the prefix on every call.
    environment.globals["strftime_now"] = lambda layout: date.today().strftime(layout)
    return environment


def _to_json(value: Any, ensure_ascii: bool = False, **layout: Any) -> str:
    # Escapes would hide the stand-ins.
    return exact_json.dumps(value, ensure_ascii=False, **layout)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
