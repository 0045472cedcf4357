from snapctl_controllers.mover.settings import MoverSettings
from tests.chart.release import Helm, pod_of


def test_the_private_cas_of_locations_are_mounted_where_the_flag_says(tmp_path):
    def rendered(**backup):
        return pod_of(Helm(tmp_path).render(controllers={"backup": True}, backup=backup)["Deployment"]["snapctl"])

    pod = rendered(caConfigMap="our-cas")
    (container,) = pod["containers"]
    (volume,) = (each for each in pod["volumes"] if each.get("configMap", {}).get("name") == "our-cas")
    (mount,) = (each for each in container["volumeMounts"] if each["name"] == volume["name"])
    assert f"--backup-ca-file={mount['mountPath']}/ca.crt" in container["args"]
    assert "backup-ca" not in str(rendered())


def test_movers_get_the_image_its_secrets_the_backup_volume_and_an_account_for_the_clouds_identity(tmp_path):
    volume, annotations = {"nfs": {"server": "nas", "path": "/a b"}}, {"eks.amazonaws.com/role-arn": "role"}
    manifests = Helm(tmp_path).render(
        controllers={"backup": True},
        image={"repository": "example.com/snapctl", "tag": "1", "pullSecrets": [{"name": "registry"}]},
        backup={"root": "/backups", "volume": volume, "tenantEndpoints": ["*.example.com", "minio:9000"]},
        movers={"max": 7, "resources": {"limits": {"memory": "1Gi"}}},
        serviceAccountAnnotations=annotations,
    )
    arguments = pod_of(manifests["Deployment"]["snapctl"])["containers"][0]["args"]
    flags = dict(each[2:].split("=", 1) for each in arguments if "=" in each)
    settings = MoverSettings.of_flags(flags | {name: int(flags[name]) for name in ("max-movers", "mover-timeout")})
    assert (settings.image, settings.limit, settings.pod.backup_volume) == ("example.com/snapctl:1", 7, volume)
    assert (list(settings.pod.image_pull_secrets), settings.pod.resources["limits"]) == (
        ["ops/registry"],
        {"memory": "1Gi"},
    )
    assert flags["tenant-endpoints"] == "*.example.com,minio:9000"
    account = manifests["ServiceAccount"][settings.pod.service_account_name]["metadata"]
    assert (account["namespace"], account["annotations"]) == (settings.namespace, annotations)
    labels = manifests["Namespace"][settings.namespace]["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "baseline"
    assert "Namespace" not in Helm(tmp_path).render(controllers={"backup": True}, movers={"namespace": "mine"})
