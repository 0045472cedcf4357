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
