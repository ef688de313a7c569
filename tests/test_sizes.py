"""Text and attachments are sized as a provider would count them."""

import json
import random
import subprocess
import sys
import zlib
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.disk.vocabulary import load_counter
from foldline.core.host.connect import open_host
from foldline.core.host.media import PAGE_TOKENS, file_tokens
from foldline.core.host.opencode2.decode import row_of
from foldline.core.host.rows import Prompt, Response
from foldline.core.policy.tokens import IMAGE_TOKENS, clip, estimate
from foldline.demo.reply import call

SAMPLES = Path(__file__).parent / "sizes"
VOCABULARY = Path(__file__).parents[2] / "shared" / "tiktoken-cache"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def noise(size):
    return random.Random(size).randbytes(size)


def encoded(raw):
    return b64encode(raw).decode()


def pdf(pages, padding=0, password=""):
    writer, file = pypdf.PdfWriter(), BytesIO()
    for _ in range(pages):
        writer.add_blank_page(600, 800)
    if padding:
        writer.add_attachment("scan", noise(padding))
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()


def packed_pdf(pages):
    """Its pages are inside a compressed object stream, where no search of the bytes finds them."""
    kids = " ".join(f"{number} 0 R" for number in range(3, pages + 3))
    objects = ["<</Type/Catalog/Pages 2 0 R>> ", f"<</Type/Pages/Count {pages}/Kids[{kids}]>> "]
    objects += ["<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]>> "] * pages
    count = len(objects)
    index = "".join(f"{at + 1} {len(''.join(objects[:at]))} " for at in range(count))

    def stream(number, keys, data):
        return f"{number} 0 obj\n<<{keys}/Length {len(data)}>>\nstream\n".encode() + data + b"\nendstream\nendobj\n"

    head, packed = b"%PDF-1.5\n", zlib.compress((index + "".join(objects)).encode())
    body = head + stream(count + 1, f"/Type/ObjStm/N {count}/First {len(index)}/Filter/FlateDecode", packed)
    places = [(0, 0, 0), *((2, count + 1, at) for at in range(count)), (1, len(head), 0), (1, len(body), 0)]
    table = b"".join(field.to_bytes(4) for place in places for field in place)
    xref = stream(count + 2, f"/Type/XRef/Size {count + 3}/W[4 4 4]/Root 1 0 R", table)
    return body + xref + f"startxref\n{len(body)}\n%%EOF\n".encode()


def entry_of(kind, **data):
    ref = "s1" if kind == "assistant" else "u1"
    return row_of("msg_1", 1, kind, 0, data).passage(ref, 1).entry(estimate)


# Text


# What o200k_base counts in each sample. `scripts/bench sizes` prints these figures.
O200K = {
    "arabic-with-vowels": 125,
    "arabic": 90,
    "base64": 422,
    "chinese-rare": 311,
    "chinese-traditional": 109,
    "chinese": 82,
    "code-indented": 115,
    "code-minified": 111,
    "code": 114,
    "csv": 203,
    "emoji": 35,
    "english": 76,
    "german": 71,
    "greek": 111,
    "hebrew": 83,
    "hex-dump": 323,
    "hex-upper": 313,
    "hex": 293,
    "hindi": 109,
    "japanese": 120,
    "json-compact": 126,
    "json-escaped": 369,
    "json-pretty": 226,
    "korean": 109,
    "logs": 321,
    "portuguese": 74,
    "rules": 29,
    "russian": 101,
    "table": 90,
    "thai": 110,
    "ukrainian": 132,
    "uuids": 191,
    "vietnamese": 84,
}


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("times", [1, 500])
@pytest.mark.parametrize("name", O200K)
def test_the_estimate_is_near_o200k(name, times):
    assert 0.9 <= estimate(sample(name) * times) / (O200K[name] * times) <= 1.5


@pytest.mark.skipif(not VOCABULARY.is_dir(), reason="needs tiktoken's vocabulary in ../shared/tiktoken-cache")
def test_the_recorded_counts_are_those_of_o200k(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(VOCABULARY))
    count = load_counter()

    assert {path.stem: count(sample(path.stem)) for path in SAMPLES.iterdir()} == O200K


@pytest.mark.parametrize("name", ["chinese-rare", "hex", "base64"])
def test_dense_text_errs_on_the_high_side(name):
    assert estimate(sample(name)) >= O200K[name]


@pytest.mark.parametrize(
    "sentence", ["It is not as if I had a lot to do so I sat in the sun", "The quick brown fox jumps over the lazy dog"]
)
def test_a_common_word_is_about_one_token_however_it_is_spelt(sentence):
    assert 0.9 <= estimate(f" {sentence}" * 100) / (len(sentence.split()) * 100) <= 1.5


def test_a_mixture_costs_what_its_parts_do():
    parts = [sample(name) for name in O200K]

    assert estimate("".join(parts)) == pytest.approx(sum(map(estimate, parts)), rel=0.01)


def test_no_character_is_free():
    assert all(estimate(chr(code) * 640) > 10 for code in [*range(0x100), *range(0x100, 0x110000, 0x101)])


def test_half_an_emoji_is_sized():
    assert estimate("cut \ud83d") > estimate("cut ")
    assert estimate("обрыв \ude00") > estimate("обрыв ")


@given(st.text(st.characters()), st.integers(1, 50), st.integers(0, 500))
def test_a_clip_fits_or_is_the_gap_alone(text, times, tokens):
    clipped = clip(text * times, tokens, "[…]")

    assert clipped == "[…]" or estimate(clipped) <= tokens


@pytest.mark.parametrize("name", ["english", "russian", "chinese", "hex"])
def test_a_clip_uses_its_room(name):
    assert 900 <= estimate(clip(sample(name) * 200, 1_000, "[…]")) <= 1_000


# Attachments


PDFS = {
    "one heavy page": (lambda: pdf(1, padding=3_000_000), 1),
    "many light pages": (lambda: pdf(300), 300),
    "object streams": (lambda: packed_pdf(40), 40),
    "locked": (lambda: pdf(7, password="secret"), 7),
    "cut short": (lambda: pdf(12).partition(b"xref")[0], 12),
    "noise": (lambda: b"%PDF-1.7\n" + noise(100_000), 1),
    "empty": (bytes, 1),
}


@pytest.mark.parametrize(("make", "pages"), PDFS.values(), ids=PDFS)
def test_a_pdf_is_sized_by_its_pages(make, pages, caplog):
    assert file_tokens("application/pdf", encoded(make())) == pages * PAGE_TOKENS
    assert not caplog.records


def test_a_pdf_is_parsed_once(monkeypatch):
    file_tokens("application/pdf", encoded(packed_pdf(9)))
    monkeypatch.delattr(pypdf, "PdfReader")

    assert file_tokens("application/pdf", encoded(packed_pdf(9))) == 9 * PAGE_TOKENS


def test_the_pdf_reader_is_not_loaded_without_a_pdf():
    code = "import sys, foldline.core.engine.engine; sys.exit('pypdf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.only_on(2, reason="it attaches what only 2 takes")
def test_attachments_are_read_as_opencode_sends_them(opencode, monkeypatch):
    root = opencode.project.path
    (root / "a folder").mkdir()
    files = {
        "a folder/inside.txt": b"inside",
        "data.json": b'{"a": 1}',
        "logo.svg": b'<svg xmlns="http://www.w3.org/2000/svg"></svg>',
        "notes.md": "# Заметки".encode(),
        "empty.txt": b"",
        "pixel.png": b64decode(PIXEL),
        "sound.mp3": b"ID3" + bytes(200),
        "film.mp4": b"\0\0\0\x18ftypmp42" + bytes(200),
    }
    for name, content in files.items():
        (root / name).write_bytes(content)
    session = opencode.session().queue(call("read", path="pixel.png"), call("read", path="missing.txt"))
    session.prompt("Look.", files=[root / name for name in (*files, "a folder")])

    monkeypatch.setenv("OPENCODE_DB", str(opencode.home.database))
    host = open_host()
    rows = [row for row in host.rows(session.id) if isinstance(row, Prompt | Response)]
    host.close()
    prompt, image, failure, _ = (row.passage("u1", 0) for row in rows)
    request = session.requests[-1]
    assert prompt.text == "\n".join(part.text for part in request.messages[0].parts if part.kind == "text")
    assert [step.calls()[0].text for step in (image, failure)] == request.outputs
    assert [part.files for step in (prompt, image) for part in step.entry(estimate).parts] == [1, 0, 1]
    assert request.images == 2


def test_a_pasted_image_that_is_mentioned_twice_counts_once():
    pasted = {"mime": "image/png", "data": PIXEL, "source": {"type": "inline"}}
    mentioned = {**pasted, "mention": {"text": "[Image 1]"}}

    assert entry_of("user", text="", files=[mentioned, mentioned]).files == 1
    assert entry_of("user", text="", files=[pasted, pasted]).files == 2


def test_an_image_in_opencodes_blob_store_is_an_image():
    assert entry_of("user", text="", files=[{"mime": "image/png", "uri": "media:0f"}]).media == IMAGE_TOKENS


def tool(*content, executed=False):
    state = {"status": "completed", "input": {}, "content": list(content)}
    return {"type": "tool", "id": "call_1", "name": "fetch", "executed": executed, "state": state}


def file_part(mime, raw):
    return {"type": "file", "mime": mime, "uri": f"data:{mime};base64,{encoded(raw)}"}


def test_the_files_of_a_tool_are_sized_by_their_kind():
    text = "A line of plain text.\n" * 500
    files = file_part("application/pdf", pdf(5)), file_part("image/png", b""), file_part("text/csv", text.encode())
    (output,) = entry_of("assistant", content=[tool(*files)]).outputs

    assert (output.files, output.media) == (3, 5 * PAGE_TOKENS + IMAGE_TOKENS + estimate(text))


def test_an_image_that_the_provider_made_is_sized():
    entry = entry_of("assistant", content=[tool(file_part("image/png", b""), executed=True)])

    assert (entry.files, entry.media, entry.outputs) == (1, IMAGE_TOKENS, ())


def test_encrypted_content_is_sized_as_the_text_inside():
    ciphertext = encoded(noise(40_000))  # about 10,000 tokens of text, and 36,000 if it were read as base64
    reasoning = {"type": "reasoning", "text": "A summary.", "native": {"reasoningEncryptedContent": ciphertext}}
    search = tool({"type": "text", "text": json.dumps([{"encrypted_content": ciphertext}])}, executed=True)

    for part in (reasoning, search):
        assert 9_000 < entry_of("assistant", content=[part]).tokens < 12_000


def test_reasoning_that_broke_off_is_not_sized():
    content = [{"type": "reasoning", "text": "Hmm. " * 500, "time": {"created": 1}}, {"type": "text", "text": "So."}]

    assert entry_of("assistant", content=content).tokens < 20
