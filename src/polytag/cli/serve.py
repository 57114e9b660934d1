"""`polytag serve`"""

from typing import Annotated

import typer

from polytag.cli.options import Jobs, ModelFile
from polytag.extras import needing


def serve(
    model: ModelFile,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs POLYTAG_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Let anyone who can reach it use it.")] = False,
    jobs: Jobs = None,
) -> None:
    """Serve a tagger over HTTP, with a page to try it on. A replaced model file is taken up by itself."""
    with needing("serve", "The server"):
        from polytag.serve.run import run

    run(model, host, port, no_auth, jobs)
