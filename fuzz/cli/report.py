"""`fencepost report`."""

from pathlib import Path
from typing import Any

import click

from ..campaign.summary import Summary
from ..errors import BadInput, HarnessError, explain
from ..findings import corpus, files
from ..report import digest, junit, markdown, page
from ..report.export import export as export_to
from ..report.terminal import Terminal
from .ending import conclude
from .flags import PATH, config_options, corpus_option, fail_on_option, settings_of


@click.command()
@click.argument("folders", nargs=-1, type=PATH, metavar="[DIR]...")
@click.option("--html", type=PATH, default="report.html", metavar="FILE", help="Default: report.html.")
@click.option("--junit", "junit_path", type=PATH, metavar="FILE", help="Also write JUnit XML.")
@click.option(
    "--markdown", "markdown_path", type=PATH, metavar="FILE", help="Also write a summary for a CI job's page."
)
@click.option("--export", type=PATH, metavar="DIR", help="Also merge what the report shows into this output folder.")
@click.option("--include-private", is_flag=True, help="Show private findings. By default they are only counted.")
@fail_on_option
@corpus_option
@config_options
def report(
    folders: tuple[Path, ...],
    html: Path,
    junit_path: Path | None,
    markdown_path: Path | None,
    export: Path | None,
    include_private: bool,
    **flags: Any,
) -> int:
    """Merge the output folders of runs into one HTML page. Default: crashes."""

    def work(_: Summary, terminal: Terminal) -> None:
        settings = settings_of(flags)
        sources = folders or (Path(settings.out),)
        if export and export.resolve() in map(Path.resolve, sources):
            raise BadInput(f"--export {export}: choose a folder that is not among those to merge")
        known = corpus.overlay(settings.corpora).values()
        merged = digest.gather(
            sources,
            known,
            settings.mute,
            terminal.say,
            secret=settings.private,
            include_private=include_private,
            fail_on=settings.fail_on,
        )
        try:
            for path, writer in ((html, page), (junit_path, junit), (markdown_path, markdown)):
                if path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    files.replace(path, writer.render(merged).encode(errors="replace"))
            if export:
                export_to(merged, export, terminal.say)
        except OSError as error:
            raise HarnessError(f"cannot write {error.filename or 'the report'}: {explain(error)}") from None
        terminal.say(f"wrote {html}: {merged.headline}")
        if merged.private:
            terminal.say("--include-private shows the private ones, in a page that you should keep to yourself")

    return conclude(work)
