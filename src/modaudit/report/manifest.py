"""All that is needed to tell how a report came about."""

import hashlib
import json
import platform
import re
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from modaudit.backends import store
from modaudit.files import decisions
from modaudit.inputs.posts import Post, fingerprint
from modaudit.study import Study
from modaudit.study.plan import fingerprints

FORMAT_VERSION = 1


def manifest(study: Study) -> dict[str, Any]:
    """Return the study's settings, with the exact models, inputs and packages that it used, as JSON data."""
    return {
        "version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": study.model_dump(mode="json", exclude_none=True),
        "seed": study.seed,
        "models": {
            alias: study.model(alias).model_dump(exclude_none=True) | {"name": study.models[alias].name}
            for alias in study.used_models
        },
        "replayed": [alias for alias in study.used_models if not study.session.asks(study.model(alias))],
        "datasets": {
            name: {"posts": len(study.posts(name)), "fingerprint": _fingerprint(study.posts(name))}
            for name in study.datasets
        },
        **fingerprints(study),
        "formats": {
            "answer_store": store.FORMAT_VERSION,
            "decisions": decisions.FORMAT_VERSION,
        },
        "machine": f"{platform.system()} {platform.machine()}",
        "versions": _versions(),
    }


def _fingerprint(posts: list[Post]) -> str:
    """That of the rows, and of all else about a post that can change a result."""
    digest = hashlib.sha256(fingerprint(posts).encode())
    for post in sorted(posts, key=lambda post: post.id):
        facts = (post.split, post.subset, post.cluster, post.platform_label, sorted(post.extra.items()))
        digest.update(json.dumps(facts).encode())
        for image in post.images:
            digest.update(image.read_bytes() if image.is_file() else b"missing")
    return digest.hexdigest()


def _versions() -> dict[str, str]:
    required = [line for line in metadata.requires("modaudit") or [] if "extra ==" not in line]
    names = ["modaudit", *(re.split(r"[^\w-]", line)[0] for line in required)]
    names += [extra for extra in ("vllm", "ray") if any(metadata.distributions(name=extra))]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}
