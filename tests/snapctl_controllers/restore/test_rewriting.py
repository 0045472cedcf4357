from snapctl_controllers.restore.rewriting import for_target_namespace
from tests.snapctl_controllers.backup.support import RBAC, manifest

UID = "0" * 36


def test_subjects_follow_their_namespace_and_none_is_lost():
    def subjects(namespace):
        return [
            {"kind": "ServiceAccount", "name": "default", "namespace": namespace},
            {"kind": "User", "name": f"system:serviceaccount:{namespace}:app"},
            {"kind": "Group", "name": f"system:serviceaccounts:{namespace}"},
            {"kind": "ServiceAccount", "name": "app", "namespace": "unmapped"},
        ]

    binding = manifest(RBAC, "RoleBinding", "b", "old", {"annotations": {}}, subjects=subjects("old"))
    assert for_target_namespace(binding, {"old": "new"}, UID)["subjects"] == subjects("new")
