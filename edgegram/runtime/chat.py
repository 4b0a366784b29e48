"""Messages to a prompt, through the model's own chat template.

A template comes from a GGUF file, so it runs in jinja2's sandbox. While it runs, every character of
the caller's text that could open a special token is swapped for a stand-in, and swapped back only
after the template's own markup has been found. No text can therefore forge markup.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, NoReturn

import jinja2
import jinja2.ext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from edgegram.errors import ModelError, UsageError
from edgegram.files import exact_json
from edgegram.runtime.tokenizer import Tokenizer

Message = Mapping[str, Any]
Variables = Mapping[str, Any] | None


class Marked(NamedTuple):
    """A message's text, between markup that the template should have written and does not."""

    before: str
    text: str
    after: str


class ThoughtMarks(NamedTuple):
    opener: str
    closer: str
    after: str = ""
    """What comes between the closer and the answer."""
    gap: str = "\n"


# As llama.cpp's chat parsers know them.
_THOUGHT_MARKS = (
    *(ThoughtMarks(f"<{x}think>", f"</{x}think>", "\n\n") for x in ("", "seed:", "mm:")),
    ThoughtMarks("[THINK]", "[/THINK]", gap=""),
    ThoughtMarks("<|channel>thought", "<channel|>"),
    ThoughtMarks("<|START_THINKING|>", "<|END_THINKING|>", gap=""),
    ThoughtMarks(
        "<|channel|>analysis<|message|>",
        "<|end|>",
        "<|start|>assistant<|channel|>final<|message|>",
        "",
    ),
)
OWN_VARIABLES = frozenset({"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"})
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
        self._takes_system = self._takes_later_system = True

    @property
    def uses_tools(self) -> bool:
        return "tools" in (self.template or "")

    @cached_property
    def thought_marks(self) -> ThoughtMarks | None:
        return next((x for x in _THOUGHT_MARKS if x.opener in (self.template or "")), None)

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Any] | None = None,
        thinking: bool = False,
        variables: Variables = None,
        begun: str = "",
    ) -> list[int]:
        """The prompt for the assistant's next turn. With `thinking`, it ends inside a thought.

        `begun` is the start of that turn's text, and `variables` go to the template.
        """
        text = self._text(self._disguised(messages), tools, thinking, variables)
        if marks := self.thought_marks:
            is_open = text.rstrip().endswith(marks.opener)
            if is_open and not thinking:
                text += marks.gap + marks.closer + marks.after
            elif thinking and not is_open:
                text += marks.opener + marks.gap
        return self._tokens(text + self._disguised(begun))

    def prefix(
        self,
        messages: Sequence[Message],
        tools: Sequence[Any] | None = None,
        thinking: bool = False,
        variables: Variables = None,
    ) -> list[int]:
        """What every prompt starts with whose last message goes on from this one's content."""
        *earlier, last = self._disguised(messages)
        last["content"] = (last.get("content") or "") + _END_MARK
        text = self._text([*earlier, last], tools, thinking, variables)
        text, found, _ = text.partition(_END_MARK)
        # The last token may merge with the text that follows it.
        return self._tokens(text)[:-1] if found else []

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.with_bos(self._tokenizer.markup(text, self._restore))

    def _disguised(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.translate(self._disguise)
        if isinstance(value, Marked):
            return value.before + self._disguised(value.text) + value.after
        if isinstance(value, Mapping):
            return {self._disguised(key): self._disguised(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._disguised(item) for item in value]
        return value

    def _text(
        self, messages: list[Any], tools: Sequence[Any] | None, thinking: bool, given: Variables
    ) -> str:
        template = self._compiled or self._compile()
        if not (self._takes_system and self._takes_later_system):
            messages = _with_system_moved(messages, self._takes_system)
        variables = {**(given or {}), "enable_thinking": thinking} | (
            {"tools": tools} if tools else {}
        )
        try:
            return self._run(template, messages, **self._disguised(variables))
        except jinja2.exceptions.SecurityError as error:
            raise ModelError(f"the chat template of {self._name} is unsafe: {error}") from None
        except Exception as error:  # A template is a program, and can fail in any way.
            cause = str(error).translate(self._restore)
            raise UsageError(f"the chat template of {self._name} refused: {cause}") from None

    def _run(self, template: jinja2.Template, messages: list[Any], /, **variables: Any) -> str:
        own = {"messages": messages, "add_generation_prompt": True, **self._spellings}
        return template.render(variables | own)

    def _compile(self) -> jinja2.Template:
        """The model's template if it can show a user's message, or else the plain one."""
        system, user, assistant, later = (
            {"role": role, "content": f"{number}{_END_MARK}"}
            for number, role in enumerate(("system", "user", "assistant", "system"))
        )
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
        self._takes_system = self._shows(template, [system, user])
        self._takes_later_system = self._shows(template, [system, user, assistant, later, user])
        self._compiled = template
        return template

    def _shows(self, template: jinja2.Template, messages: list[Any]) -> bool:
        try:
            text = self._run(template, messages)
        except Exception:
            return False
        return all(message["content"] in text for message in messages)


def _with_system_moved(messages: list[Any], keeps_first: bool) -> list[Any]:
    """With `keeps_first`, the leading system turns become one. Others go into user turns."""
    leading = list(takewhile(lambda x: keeps_first and x.get("role") == "system", messages))
    joined = {"role": "system", "content": "\n\n".join(x.get("content") or "" for x in leading)}
    return [*([joined] if leading else []), *_without_system(messages[len(leading) :])]


def _without_system(messages: list[Any]) -> Iterator[Any]:
    """The messages with each system turn moved to the start of the next user turn."""
    pending: list[str] = []
    # Some templates insist that roles alternate, so one that comes last joins the turn before it.
    trailing = list(takewhile(lambda x: x.get("role") == "system", reversed(messages)))[::-1]
    if (at := len(messages) - len(trailing) - 1) >= 0 and messages[at].get("role") == "user":
        messages = [*messages[:at], *trailing, messages[at]]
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


class _Generation(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _sandbox(keep_blanks: bool = False) -> jinja2.Environment:
    """The environment that templates are written for: that of Hugging Face's transformers."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=not keep_blanks,
        lstrip_blocks=not keep_blanks,
        keep_trailing_newline=keep_blanks,
        extensions=["jinja2.ext.loopcontrols", _Generation],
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
