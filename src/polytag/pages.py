"""HTML from the templates. Every value is escaped, and a page can load nothing from elsewhere."""

import base64
import hashlib
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_templates = Environment(loader=PackageLoader("polytag"), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_templates.filters["percent"] = lambda share, places=0: "-" if share is None else f"{share:.{places}%}"
_templates.filters["count"] = lambda number: f"{number:,}"


def rendered(name: str, **values: Any) -> str:
    """`x.html` runs `x.js`, and by the page's own policy no other script."""
    script = _templates.get_template(name.replace(".html", ".js")).render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-{digest}'"
    return _templates.get_template(name).render(values, script=Markup(script), policy=policy)
