"""The turn's state machine, with no OpenCode: whatever happens, in whatever order."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import settings
from hypothesis import strategies as some
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from foldline.core.disk import records
from foldline.core.errors import FoldlineError
from foldline.core.policy import owner, turn
from foldline.core.policy.owner import NoticeFacts, Ownership, Seen
from foldline.core.policy.turn import Ask, Effect, Move, Phase, Situation, Turn

KINDS = some.sampled_from(["fold", "squash", "handoff"])
REPLIES = some.sampled_from(["work", "answer", "summary by tool", "summary in text", "chatter", "error"])


@dataclass
class Item:
    """In the inbox: some input, or with `facts` a notice."""

    id: str
    facts: NoticeFacts | None = None
    queued: bool = False  # it waits for the end of the turn
    stopped: bool = False  # the user interrupted the turn that would have taken it


class Session(RuleBasedStateMachine):
    """A session's loop, reduced to the moments at which the machine is consulted."""

    def __init__(self):
        super().__init__()
        self.turn, self.ownership, self.inbox = Turn(), Ownership(), []
        self.seq = self.step = self.names = self.asked = 0
        self.running = self.goes_on = self.compacts = self.cut_waiting = self.ends_at_checkpoint = False
        self.reply = None  # to an ask, and not yet judged
        self.owed = False  # the truth: some input of the user's has had no answer
        self.commands = {}  # each one's outcome, or None

    def name(self):
        self.names += 1
        return f"id{self.names}"

    @property
    def now(self):
        own = self.ownership
        return Situation(own.is_foldlines, False, self.cut_waiting, self.ends_at_checkpoint, own.commits)

    def make(self, move):
        self.turn = move.turn
        for outcome, commands in (("done", move.done), ("failed", move.failed)):
            for command in commands:
                assert self.commands[command] is None, "a command ends once"
                self.commands[command] = outcome
        for effect in move.effects:
            self.perform(effect)

    def perform(self, effect):
        own = self.ownership
        waiting = own.left_over if own.is_foldlines else tuple(item.id for item in self.inbox)
        nothing_to_do = NoticeFacts(self.seq, waiting, commits=effect is Effect.WAKE_TO_COMMIT)
        if effect in (Effect.WAKE, Effect.WAKE_TO_COMMIT, Effect.REPORT):
            self.inbox.append(Item(self.name(), nothing_to_do))
        elif effect is Effect.RESUME:
            assert self.owed, "only unfinished work is resumed"
            self.inbox.append(Item(self.name(), NoticeFacts(resumes=True)))
        elif effect is Effect.COMMIT:
            assert self.running or not self.ends_at_checkpoint, "OpenCode refuses one compaction right after another"
            self.compacts = True
        elif effect is Effect.REMEMBER and not self.cut_waiting:
            self.make(turn.confirm(self.turn))
        elif effect is Effect.HALT:
            assert not self.owed, "the user's work is never stopped"
            self.end("interrupted")
            self.running |= self.compacts or any(not item.stopped and not item.facts for item in self.inbox)
        self.running |= effect in (Effect.WAKE, Effect.WAKE_TO_COMMIT, Effect.RESUME, Effect.COMMIT)

    # The user, and what else comes from outside

    @rule(queued=some.booleans())
    def prompt_steer_or_background_result(self, queued):
        self.inbox.append(Item(self.name(), queued=queued and self.running))
        self.running = True

    @precondition(lambda self: self.running)
    @rule()
    def interrupt(self):
        self.inbox = [replace(item, stopped=True) for item in self.inbox]
        self.end("interrupted")

    @rule(kind=KINDS)
    def command_a_summary(self, kind):
        self.command(lambda name: turn.command_summary(self.turn, Ask(kind, command=name), self.running))

    @rule(cuts=some.booleans())
    def command_a_change(self, cuts):
        def change(name):
            if cuts:
                turn.check_free(self.turn, self.running)
                self.cut_waiting = True
            return turn.command_change(self.turn, self.now, name, "Done.", cuts, self.running)

        self.command(change)

    def command(self, move_for):
        name, before = self.name(), self.turn
        try:
            move = move_for(name)
        except FoldlineError:
            assert before.ask, "only a summary under way refuses a command"
            return
        self.commands[name] = None
        self.make(move)

    @rule()
    def engine_dies(self):
        self.turn = records.decode(records.encode(self.turn), Turn, "turn")
        if not self.running:
            self.judge()
        for name in [name for name, outcome in self.commands.items() if outcome is None]:
            self.make(turn.after_restart(self.turn, name, self.running, host_stopped=False))

    @precondition(lambda self: self.running and self.goes_on)
    @rule()
    def opencode_compacts_by_itself(self):
        self.make(turn.native_compaction(self.turn))

    # OpenCode's loop

    @precondition(lambda self: self.running)
    @rule(due=some.none() | KINDS, reply=REPLIES)
    def advance(self, due, reply):
        if self.compacts:
            self.seq, self.compacts, self.cut_waiting, self.ends_at_checkpoint = self.seq + 1, False, False, True
            self.ownership.commits = False
        elif self.deliver(lambda item: not item.queued) or self.goes_on or self.deliver(lambda _: True):
            self.request(due, reply)
        else:
            resumes = self.judge()
            self.make(turn.before_idle(self.turn, self.now, resumes))
            if not self.inbox and not self.compacts:
                assert not self.owed, "no turn ends without its answer"
                self.end("succeeded")

    def deliver(self, due):
        items, self.inbox = [item for item in self.inbox if due(item)], [item for item in self.inbox if not due(item)]
        for item in items:
            self.seq, self.ends_at_checkpoint = self.seq + 1, False
            if item.facts:
                self.ownership.see_notice(item.id, item.facts)
            else:
                self.ownership.see_input(self.seq, item.id)
                self.owed |= not item.stopped
        if self.owed:  # once the user has started the session again, all that was waiting runs
            self.inbox = [replace(item, stopped=False) for item in self.inbox]
        return bool(items)

    def request(self, due, reply):
        self.judge()
        self.turn = turn.rest(self.turn, self.step)
        asking = False
        if self.turn.commanded or not self.ownership.is_foldlines:
            self.turn = turn.plan(self.turn, None if self.turn.phase is Phase.BACKING_OFF else due)
            if self.turn.ask:
                self.turn, asking = turn.send(self.turn, self.turn.ask, self.seq), True
        move = turn.before_request(self.turn, self.now, asking, on_trial=False)
        self.make(move)
        if Effect.HALT not in move.effects:
            assert self.owed or self.turn.commanded, "no request goes out that nobody asked for"
            self.respond(reply, asking)

    def respond(self, reply, asking):
        if reply == "error":
            return self.end("failed")
        if not asking and reply in ("summary in text", "chatter"):
            reply = "answer"
        self.seq, self.step, self.ends_at_checkpoint = self.seq + 1, self.step + 1, False
        self.goes_on, self.reply = reply in ("work", "summary by tool"), reply if asking else None
        self.owed &= reply != "answer"
        self.ownership.see_response(f"s{self.step}", reply == "answer", self.goes_on)
        if reply == "summary by tool":
            self.turn, self.cut_waiting, self.reply = turn.summarized(self.turn, "Folded."), True, None
            self.make(turn.after_tool(self.turn, self.now))
        return None

    def judge(self):
        reply, self.reply = self.reply, None
        if reply is None or self.turn.phase is not Phase.SENT:
            return False
        if reply == "summary in text":
            self.turn, self.cut_waiting = turn.summarized(self.turn, "Folded."), True
        else:
            self.make(turn.missed(self.turn, self.turn.ask, self.step))
        return reply in ("summary in text", "chatter")

    def end(self, ending):
        self.seq, self.running, self.goes_on, self.owed = self.seq + 1, False, False, False
        if ending == "failed":
            self.inbox = [replace(item, stopped=True) for item in self.inbox]
        self.ownership.see(Seen.END)
        self.make(turn.after_turn(self.turn, self.now, ending, ""))

    @invariant()
    def there_is_an_ask_exactly_while_one_is_wanted_or_sent(self):
        assert (self.turn.ask is not None) == (self.turn.phase in (Phase.WANTED, Phase.SENT))
        assert self.turn.ask is None or self.turn.ask.attempts < 3

    @rule(reply=some.sampled_from(["answer", "summary in text"]))
    def left_alone_it_comes_to_rest_with_every_command_ended(self, reply):
        for _ in range(30):
            if self.running:
                self.advance(None, reply)
        assert not self.running
        assert None not in self.commands.values()


TestSession = Session.TestCase
TestSession.settings = settings(
    derandomize=True, max_examples=400, stateful_step_count=40, deadline=None, report_multiple_bugs=False
)


@pytest.mark.parametrize("table", [turn.TRANSITIONS, owner.TRANSITIONS])
def test_every_phase_can_be_reached_and_left(table):
    for phase, exits in table.items():
        assert set(exits.values()) - {phase}
        assert any(phase in others.values() for other, others in table.items() if other is not phase)


def test_an_event_that_cannot_happen_is_a_fault():
    with pytest.raises(KeyError):
        turn.send(Turn(), Ask("fold"), 1)
    assert turn.cancel(Turn(), "Why.") == Move(Turn())
