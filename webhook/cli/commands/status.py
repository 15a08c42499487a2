"""`raypolicy status` shows whether live workloads are up to date and running."""

from typing import TYPE_CHECKING

import click

from webhook import families, stand_ins
from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import change_row, heading, print_json, say, spell_models, table, track, warn
from webhook.kinds import PLAIN_POD, Family, Resource
from webhook.kube.objects import Object, key_of
from webhook.text import did_you_mean, either, listed, one_line, shown

if TYPE_CHECKING:
    from webhook.diagnosis.accelerators import Tally
    from webhook.diagnosis.preview import Previewer
    from webhook.diagnosis.survey import Survey

_COLUMNS = ("namespace", "kind", "name", "policy", "state")


def _kind_and_name(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    written, _, name = text.partition("/")
    if not (written and name):
        raise click.BadParameter(f"{shown(text)} names no workload. Write KIND/NAME, such as rayjob/training.")
    return written, name


def _family_and_kind(written: str, known: families.Table) -> tuple[Family, str]:
    """Find a kind as kubectl does: by its name or its plural, with or without its API group."""
    name, _, group = written.lower().partition(".")
    served = [(kind.family, kind.resource) for kind in known.kinds.values() if kind.family.admits_workloads]
    served.append((PLAIN_POD, Resource("v1", "Pod", "pods")))
    for family, resource in served:
        if name in (resource.kind.lower(), resource.plural) and (not group or group.endswith(resource.group)):
            return family, resource.kind
    names = [resource.kind.lower() for _, resource in served]
    raise click.UsageError(
        f"{shown(written)} names no workload.{did_you_mean(name, names)} Write KIND/NAME, with one of {listed(names)}."
    )


@click.command("status")
@click.argument("workload", metavar="[KIND/NAME]", required=False, callback=_kind_and_name)
@options.namespace("Without it, the kubeconfig's namespace.")
@options.all_namespaces
@click.option("--audit", is_flag=True, help="For each audit policy, list what it would change or refuse.")
@options.source("the cluster's")
@options.output()
def command(
    workload: tuple[str, str] | None,
    namespace: str | None,
    all_namespaces: bool,
    source: Source,
    output: str,
    audit: bool,
) -> None:
    """Show whether each live workload is up to date with the policies, and whether it runs.

    With a name, also what a refresh would change or warn of, and why the workload waits. It changes nothing.

    \b
    Examples:
      raypolicy status -n research
      raypolicy status rayjob/training
      raypolicy status -A --audit
      raypolicy status -A --policies branch/policies
    """
    from webhook.diagnosis.accelerators import Tally
    from webhook.diagnosis.survey import Survey

    with options.cluster_errors():
        previewer = source.previewer(namespace, all_namespaces)
        reader, known = previewer.reader, previewer.table
        family, kind = _family_and_kind(workload[0], known) if workload else (None, "")
        survey = Survey(reader, known, [family] if family else None, explains=bool(workload))
        titles = _titles(survey.keep_listable_families())
        chosen = _named(survey, kind, workload[1]) if workload else survey.workloads + survey.plain_pods
        if reader.unread and not reader.has_read_a_list:
            cause = next(iter(reader.unread.values()))
            raise click.ClickException(f"{cause}. Ask for the right to list {titles} resources.")
        tally = Tally(previewer)
        rows = [_row(resource, survey, previewer, tally) for resource in track(chosen, "Checking workloads")]
    for what, reason in reader.unread.items():
        warn(f"could not read {what}: {reason}")
    where = f"namespace {reader.namespace}" if reader.namespace else "any namespace"
    if workload and not rows:
        raise click.ClickException(
            f"there is no {kind}/{workload[1]} in {where} that concerns raypolicy. `raypolicy status -A` lists all."
        )
    rows.sort(key=lambda row: [row[column] for column in _COLUMNS])
    if audit:
        _report_audits(rows, output)
    elif output == "json":
        for row in rows:
            del row["audits"]
        print_json({"workloads": rows, "unread": reader.unread})
    elif not rows:
        say(f"There is no {titles} workload in {where}.", err=True)
    else:
        _print(rows, detailed=bool(workload))


def _titles(listed_families: list[Family]) -> str:
    """Name the frameworks, and the general kinds together unless one was asked for."""
    if len(listed_families) == 1:
        return listed_families[0].title
    has_others = any(family.is_general and family.admits_workloads for family in listed_families)
    return either([family.title for family in listed_families if not family.is_general] + ["other GPU"] * has_others)


def _named(survey: "Survey", kind: str, name: str) -> list[Object]:
    """Find the workloads with a name. A resource that another resource made stands for its owner."""
    found = (
        resource
        for resource in survey.resources + survey.plain_pods
        if (resource["kind"], resource["metadata"]["name"]) == (kind, name)
    )
    return list(map(survey.workload_of, found))


def _row(resource: Object, survey: "Survey", previewer: "Previewer", tally: "Tally") -> Object:
    """Report on a workload or a plain pod."""
    (namespace, name), is_pod = key_of(resource), resource["kind"] == "Pod"
    preview = previewer.preview(resource)
    status = survey.status_of_pods([resource]) if is_pod else survey.status_of(resource)
    row: Object = dict(zip(_COLUMNS, (namespace, resource["kind"], name, preview.policy, status.state), strict=True))
    if preview.policy == "outdated":
        row["repair"] = previewer.repair_of(resource)
    if preview.unpatched and status.state != "finished":
        row["unpatched"] = preview.lack
    if preview.exceptions:
        row["exceptions"] = preview.exceptions
    if not is_pod:
        row |= _about_workload(resource, survey, previewer)
    if survey.explains:
        row |= {
            "changes": [change._asdict() for change in preview.changes],
            "refusal": preview.refusal,
            "warnings": preview.warnings,
            "reasons": status.reasons,
            "behind": [] if is_pod else survey.groups_behind(resource),
        }
    # An autoscaler scales the clusters that a workload has made, and not the workload.
    clusters = [] if is_pod else survey.clusters_of(resource)
    pod_sets = (pod_set for cluster in clusters or [resource] for pod_set in survey.table.pod_sets_in(cluster))
    return row | {"accelerators": tally.of_pod_sets(pod_sets, namespace), "audits": preview.audits}


def _about_workload(workload: Object, survey: "Survey", previewer: "Previewer") -> Object:
    found: Object = {"target": stand_ins.target_of(workload)} if stand_ins.is_stand_in(workload) else {}
    if refusal := previewer.refusal_of_new_pods(workload, survey):
        found |= {"replacements": "refused", "replacementRefusal": refusal}
    if misplacement := previewer.misplacement(workload):
        found["misplaced"] = misplacement
    if conflicts := survey.flavor_conflicts(workload):
        found["offFlavor"] = conflicts
    if breaches := previewer.above_bounds(workload, survey):
        found["aboveBounds"] = breaches
    if missing := survey.missing_names(workload):
        found["missing"] = missing
    return found


def _print(rows: list[Object], *, detailed: bool) -> None:
    extras = (extra for extra in ("target", "replacements", "exceptions") if any(extra in row for row in rows))
    columns = [*_COLUMNS, *extras, "accelerators"]
    texts = (
        row | {"accelerators": spell_models(row["accelerators"]), "exceptions": ", ".join(row.get("exceptions", "-"))}
        for row in rows
    )
    table(columns, ([row.get(column, "-") for column in columns] for row in texts))
    for row in rows:
        if "misplaced" in row:
            warn(f"{row['kind']}/{row['name']}: {row['misplaced']}")
        for said in (*row.get("missing", ()), *row.get("offFlavor", ())):
            warn(f"{row['kind']}/{row['name']}: {said}")
        if "unpatched" in row:
            warn(f"{row['kind']}/{row['name']}: {row['unpatched']} To repair it: {row['repair']}")
        for breach in row.get("aboveBounds", ()):
            warn(f"{row['kind']}/{row['name']} runs above a bound: {breach}")
        if detailed:
            _print_details(row)
    if not detailed and (older := [row for row in rows if "repair" in row and "unpatched" not in row]):
        say(f"\nTo bring an outdated one up to date, which can restart it:\n  {older[0]['repair']}", err=True)


def _print_details(row: Object) -> None:
    if row["reasons"]:
        say(f"\nWhy it is {row['state']}:\n" + "\n".join(f"  {reason}" for reason in row["reasons"]))
    if row["behind"]:
        say(f"\nThese have pods that lack an edit of their template: {listed(row['behind'])}.")
    if "replacements" in row:
        say(f"\nA lost pod would not be replaced:\n  {row['replacementRefusal']}")
    if row["refusal"]:
        say(f"\nA refresh would be refused:\n  {row['refusal']}")
    if row["warnings"]:
        say("\nA refresh would warn:\n" + "\n".join(f"  {one_line(warning)}" for warning in row["warnings"]))
    if row["changes"]:
        say("\nA refresh would change:")
        rows = ((*change_row(change), change["cause"] or "-") for change in row["changes"])
        table(("pod", "field", "now", "then", "cause"), rows, indent=2)
        say(f"\nTo refresh it:\n  {row['repair']}")


def _report_audits(rows: list[Object], output: str) -> None:
    if rows and all(row["audits"] is None for row in rows):
        raise click.ClickException("an audit report needs the policies, which cannot be read. Give --policies.")
    report: dict[str, list[Object]] = {}
    for row in rows:
        for policy, audit in (row["audits"] or {}).items():
            effect = {"would": "refuse" if audit.refuses else "change", "findings": audit.findings}
            report.setdefault(policy, []).append({key: row[key] for key in _COLUMNS[:3]} | effect)
    if output == "json":
        print_json({"audits": [{"policy": policy, "workloads": report[policy]} for policy in sorted(report)]})
        return
    for policy, workloads in sorted(report.items()):
        refused = sum(workload["would"] == "refuse" for workload in workloads)
        heading(
            f"Policy {policy} would refuse {refused} and change {len(workloads) - refused} of {len(rows)} workloads"
        )
        for workload in workloads:
            say("  {namespace}/{kind}/{name}".format_map(workload))
            say("\n".join(f"    {one_line(finding)}" for finding in workload["findings"]))
    if not report:
        say(f"No audit policy would change or refuse any of {len(rows)} workloads.")
