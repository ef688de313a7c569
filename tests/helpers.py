"""What several test files share."""

from foldline.demo.server import until

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da6364f8cf500f00038601805a347d6b0000000049454e44ae426082"
)


def folded(opencode, *topics, model=None):
    session = opencode.session(model)
    for topic in topics:
        session.script.topics.append(topic)
        session.work(4, prompt=f"Work on the {topic}.").command("compress", "manage")
    return session


def finished(session):
    return not session.refused and not session.script.queue and "failed" not in session.outcomes


def shown(session):
    """What Foldline has put on OpenCode's screen, oldest first."""
    return session.notices


def told(session, words):
    """How many times the session has said `words`, once it has."""
    return until(lambda: sum(words in note for note in shown(session)), f"the session to say {words!r}")


def slash(session, text):
    return shown(session.command("compress", text))[-1]


def topics(session):
    return [block["topic"] for block in session.status()["blocks"]]
