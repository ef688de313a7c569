"""A `llama-server` on loopback, with a small model that is converted from its publisher's weights."""

import json
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

from benchmarks.rig import TOOLS
from foldline.core.errors import FoldlineError
from foldline.demo.loopback import HOST
from foldline.demo.server import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def program() -> str:
    folder = TOOLS / "llama.cpp"
    if found := shutil.which("llama-server") or shutil.which("llama-server", path=folder / "bin"):
        return found
    if not (installer := shutil.which("micromamba") or shutil.which("conda")):
        raise FoldlineError("llama-server is not on the PATH. Install llama.cpp or micromamba, or pass --url.")
    options = ["--yes", "--quiet", "--prefix", str(folder), "--override-channels", "--channel", "conda-forge"]
    subprocess.run([installer, "create", *options, "llama.cpp=*=cpu*"], stdout=sys.stderr, check=True)
    return str(folder / "bin" / "llama-server")


def weights() -> Path:
    path = TOOLS / f"{MODEL.partition('/')[2]}-Q8_0.gguf"
    if not path.exists():
        TOOLS.mkdir(exist_ok=True)
        source = snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
        _convert(Path(source), path.with_suffix(".draft"))
        path.with_suffix(".draft").rename(path)
    return path


def _convert(source: Path, target: Path) -> None:
    """With llama.cpp's `gguf` library. Its conversion script would need PyTorch."""
    config = json.loads((source / "config.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_vocabulary(writer, source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in sorted(safetensors.deserialize((source / "model.safetensors").read_bytes())):
        raw = np.frombuffer(stored["data"], np.uint8)
        tensor = gguf.dequantize(raw, gguf.GGMLQuantizationType.BF16).reshape(stored["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, where these weights pair the two halves of a head.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    numbers, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


@contextmanager
def serve(window: int, threads: int) -> Iterator[str]:
    """Yields its URL."""
    command = [program(), "--model", str(weights()), "--ctx-size", str(window), "--threads", str(threads)]
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command += ["--parallel", "1", "--host", HOST, "--port", str(port)]
    # conda-forge's build uses no AVX, and without that, flash attention and a 16-bit cache write ten times slower.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    url, log = f"http://{HOST}:{port}", TOOLS / "llama-server.log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:

        def ready() -> bool:
            if process.poll() is not None:
                raise FoldlineError(f"llama-server ended as it started. See {log}.")
            try:
                with urlopen(f"{url}/health", timeout=5):
                    return True
            except OSError:
                return False

        try:
            until(ready, "llama-server to load the model", 120)
            yield url
        finally:
            process.kill()
