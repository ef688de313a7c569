"""Whose turn it is, worked out from a session's rows. A turn is Foldline's while nothing else calls for the model."""

from dataclasses import dataclass, field
from typing import Any

from foldline.core.host.opencode2.notes import is_plan_reminder, is_users_shell
from foldline.core.host.opencode2.store import Database, Row
from foldline.core.policy.replies import is_answer


@dataclass(slots=True)
class Owner:
    woken: bool = False  # the session runs only because of Foldline
    last_input: int = -1  # the newest row that called for the model
    answered: bool = False  # a reply to the user has come since
    continues: bool = False  # OpenCode will have the model go on with the newest response, which broke off
    marker: str = ""  # the id of Foldline's newest marker
    commits: bool = False  # that marker came so that a checkpoint can follow it
    # What lay in the inbox when Foldline woke the session. It would not have run: the user may even have stopped it.
    dormant: list[str] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)  # refs of the steps that called tools in Foldline's turns

    def take_marker(self, row: Row, facts: dict[str, Any], database: Database) -> None:
        self.marker, self.commits = row.id, bool(facts.get("commits"))
        self.dormant = facts.get("inbox", self.dormant)
        since = max([facts.get("idle_at", -2), *filter(None, map(database.seq_of, facts.get("inbox", ())))])
        idle = self.woken or self.last_input <= since or self.answered
        self.woken = idle and not facts.get("resumes")

    def take(self, row: Row, ref: str) -> None:
        if row.type == "assistant":
            self._take_response(row, ref)
        elif row.type == "idle":
            self.woken = False
        elif self._calls_for_the_model(row):
            self.woken, self.last_input, self.answered, self.continues = False, row.seq, False, False

    def _take_response(self, row: Row, ref: str) -> None:
        content = row.data["content"]
        calls = any(part["type"] == "tool" and not part.get("executed") for part in content)
        self.continues = row.data.get("finish") == "length" or "retry" in row.data
        whole = not calls and row.data.get("finish") != "length" and "error" not in row.data
        self.answered = whole and is_answer("\n".join(part["text"] for part in content if part["type"] == "text"))
        if calls and self.woken:
            self.strays.append(ref)

    def _calls_for_the_model(self, row: Row) -> bool:
        if row.type not in ("user", "skill", "synthetic") or (self.woken and row.id in self.dormant):
            return False
        if row.type != "synthetic":
            return True
        goes_on = self.continues and not row.data.get("description")
        restarted = self.woken and row.data.get("metadata", {}).get("notice") == "restart"
        return not (goes_on or restarted or is_users_shell(row) or is_plan_reminder(str(row.data["text"])))
