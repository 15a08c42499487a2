"""The service account. Touches serviceAccountName, its old alias, and the pull secrets of the account it replaces."""

from webhook.kube.objects import Object, text_at
from webhook.mutations.pod import RayPod
from webhook.policy.plan import Plan
from webhook.policy.settings import Rank, Setting
from webhook.text import listed

FIELD = "serviceAccountName"
_KUBERAY_NAME_LENGTH = 50


def account_in(spec: Object) -> str:
    return text_at(spec, FIELD) or text_at(spec, "serviceAccount")


def is_unchosen(pod: RayPod, account: str) -> bool:
    """Whether this is the namespace's default account or the one KubeRay makes for the autoscaler."""
    if account in ("", "default"):
        return True
    cluster = text_at(pod.pod, "metadata", "labels", "ray.io/cluster")[-_KUBERAY_NAME_LENGTH:]
    return pod.runs_autoscaler and account == (cluster if cluster[:1].isalpha() else "r" + cluster[1:])


def apply(pod: RayPod, plan: Plan) -> None:
    setting = plan.settings.get("serviceAccount")
    if setting and setting.rank is Rank.ANNOTATION and not _may_be_asked_for(pod, plan, setting):
        return
    current = wanted = account_in(pod.spec)
    if setting and setting.beats(written=not is_unchosen(pod, current), recorded=pod.is_recorded(FIELD)):
        wanted = setting.value
    if pod.bound_account is not None and wanted != pod.bound_account:
        _keep_bound_account(pod, wanted, is_ours=wanted != current or is_unchosen(pod, current))
    elif setting and wanted != current:
        if pod.runs_autoscaler:
            pod.warnings.append(
                f"{setting} is not applied: this head runs the autoscaler, whose rights are bound to {current}. "
                "The account can only change in the template of a new cluster."
            )
        else:
            _switch(pod, wanted, setting.cause)


def _may_be_asked_for(pod: RayPod, plan: Plan, setting: Setting) -> bool:
    if setting.value in plan.chosen_accounts:
        return True
    if not plan.allowed_accounts:
        pod.problems.append(
            f"{setting}: no policy here lists accounts. Ask for it to be added to allow.serviceAccounts."
        )
        return False
    refusing = [bound for bound in plan.allowed_accounts if setting.value not in bound.names]
    pod.problems += (
        f"{setting}: not allowed by {bound.cause}. Choose from: {listed(bound.names)}." for bound in refusing
    )
    return not refusing


def _keep_bound_account(pod: RayPod, wanted: str, *, is_ours: bool) -> None:
    """KubeRay writes the autoscaler's RoleBinding once, so under a new account the autoscaler could not scale."""
    kept = pod.bound_account or "KubeRay's own account"
    if not is_ours:
        pod.warnings.append(f"the autoscaler's rights stay bound to {kept}. Edit its RoleBinding to name {wanted}.")
        return
    pod.set(FIELD, pod.bound_account or None, "the autoscaler's RoleBinding names this account")
    pod.warnings.append(
        f"the head keeps {kept}, to which the autoscaler's rights are bound. Recreate the cluster to change it."
    )


def _switch(pod: RayPod, account: str, cause: str) -> None:
    has_alias = pod.get("serviceAccount") is not None
    secrets_are_old_accounts = pod.was_filled_in("imagePullSecrets")
    if secrets_are_old_accounts is None:
        secrets_are_old_accounts = has_alias or "priority" in pod.original["spec"]  # Signs that admission has run.
    pod.set(FIELD, account, cause)
    if has_alias:
        pod.set("serviceAccount", account, cause)
    if secrets_are_old_accounts:
        pod.set("imagePullSecrets", None, cause)  # The API server then fills in the new account's.
