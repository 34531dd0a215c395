"""Where things are, in the repository and in the cluster."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MANIFESTS = ROOT / "manifests"
COMPONENTS = MANIFESTS / "components"
CHART = MANIFESTS / "chart"
ALERTS = CHART / "shared" / "alerts" / "rules.yaml"
CLUSTER_ROLE = CHART / "shared" / "cluster-role" / "cluster-role.yaml"
MOVE_PLAN_CRD = CHART / "crds" / "move-plan.yaml"
DASHBOARD = CHART / "shared" / "dashboard" / "py-scheduler.json"

NAME = "py-scheduler"
IN_NAMESPACE = f"--namespace={NAME}"
