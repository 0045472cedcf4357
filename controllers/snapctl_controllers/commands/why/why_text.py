"""Printing the report of `snapctl why` for a person."""

from collections.abc import Sequence
from datetime import UTC, datetime

from snapctl_controllers.commands.common.display import plain, relative, say, show_command
from snapctl_controllers.commands.why.diagnosis import Finding
from snapctl_controllers.commands.why.why_report import WhyReport


def show(report: WhyReport) -> None:
    """Print the state and each finding, and then whichever further sections the report has."""
    state = plain(report.state, "bold red" if report.findings else "green")
    say(f"{report.kind} {report.namespace}/{report.name}:", state, *([] if report.findings else ["(nothing holds it)"]))
    _show_findings(report.findings, indent=2)
    _show_section("Summary:", [report.summary] if report.summary else [])
    if report.undo:
        say()
        say(plain("To undo it, run:", "bold"), indent=2)
        show_command(report.undo, indent=4)
    now = datetime.now(UTC).replace(microsecond=0)
    if verified := report.verification:
        _show_section("Last verification:", [f"{verified.brief(now)}: {verified.message}"])
    if protection := report.protection:
        say()
        style = "green" if protection.state in ("Protected", "Temporary") else "bold red"
        say(plain("Protection:", "bold"), plain(protection.state, style), indent=2)
        _show_findings(protection.findings, indent=4)
    _show_section("If the claim is deleted:", [f"{it.kind} {it.name or '?'} {it.message}" for it in report.on_deletion])
    _show_section(
        "Conditions:",
        [
            f"{it.type}={it.status}"
            + (f" ({it.reason})" if it.reason else "")
            + (f": {it.message}" if it.message else "")
            for it in report.conditions
        ],
    )
    _show_section("Recent warnings:", [f"{relative(it.time, now)}, {it.reason}: {it.message}" for it in report.events])


def _show_findings(findings: Sequence[Finding], indent: int) -> None:
    for finding in findings:
        say()
        for title, text in (("Cause:", finding.cause), ("Finalizer:", finding.finalizer), ("To do:", finding.advice)):
            if text:
                say(plain(title, "bold").append(" " * (10 - len(title))), text, indent=indent)


def _show_section(title: str, lines: Sequence[str]) -> None:
    if lines:
        say()
        say(plain(title, "bold"), indent=2)
    for line in lines:
        say(line, indent=4)
