import base64
import json
import os
import shutil

from tests.support.canary import assert_hidden
from tests.support.charts import hold_the_api_list
from tests.support.objects import chart, config_map, definition, widget
from tests.support.project import as_yaml

RANDOM_SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: credentials}
stringData:
  password: {{ randAlphaNum 24 | quote }}
  user: admin
"""
LOOKED_UP_SECRET = """\
{{- $old := lookup "v1" "Secret" .Release.Namespace "credentials" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "you must provide your current password" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: credentials}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"""
USER = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    checksum: {{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}
data: {colour: {{ .Values.colour | default "blue" }} }
"""


def password(project):
    return base64.b64decode(project.get("secrets/credentials")["data"]["password"]).decode()


def test_a_chart_sees_its_values_and_the_real_cluster(project, helm):
    group = f"{project.namespace}.example.com"
    facts = f"""\
apiVersion: v1
kind: ConfigMap
metadata: {{name: "{{{{ .Release.Name }}}}"}}
data:
  values: {{{{ toJson .Values | quote }}}}
  version: {{{{ .Capabilities.KubeVersion.Version }}}}
  leases: "{{{{ .Capabilities.APIVersions.Has "coordination.k8s.io/v1/Lease" }}}}"
  own: "{{{{ .Capabilities.APIVersions.Has "{group}/v1" }}}}"
"""
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": project.namespace},
    }
    project.configure(
        helm={"release": "store", "values_files": ["../env/a, b.yaml"], "values": {"c": "1e3", "d": "\U0001f680"}}
    )
    values = {
        "app/values.yaml": "a: 1\nb: 1\nc: 1\n",
        "env/a, b.yaml": "b: 2\nc: 2\n",
        "app/crds/widgets.yaml": definition(group),
    }
    project.commit(chart(facts=facts, role=as_yaml(role), widget=as_yaml(widget(group))) | values)
    (project.folder / "kubeplan.yaml").write_text(
        (project.folder / "kubeplan.yaml").read_text().replace("c: 1e3", "c: '1e3'")
    )

    plan = project.sync()

    data = project.get("configmaps/store")["data"]
    assert json.loads(data.pop("values")) == {"a": 1, "b": 2, "c": "1e3", "d": "\U0001f680"}
    assert data == {
        "version": project.cluster.request("GET", "/version")["gitVersion"],
        "leases": "true",
        "own": "true",
    }
    assert {change["kind"]: (change["namespace"], change["file"]) for change in plan.changes} == {
        "CustomResourceDefinition": (None, "app/crds/widgets.yaml"),
        "ClusterRole": (None, "app/templates/role.yaml"),
        "ConfigMap": (project.namespace, "app/templates/facts.yaml"),
        "Widget": (project.namespace, "app/templates/widget.yaml"),
    }


def test_a_helm_release_is_adopted_with_no_restart_and_no_new_password(project, helm):
    helm("create", "app")
    project.commit({"app/templates/secret.yaml": RANDOM_SECRET, "app/templates/extra.yaml": config_map(a="1", b="2")})
    helm("install", "shop", "app", "--namespace", project.namespace)
    before = project.get("deployments/shop-app")["spec"], password(project)

    assert set(project.sync().actions.values()) == {"adopt"}

    assert (project.get("deployments/shop-app")["spec"], password(project)) == before
    project.commit({"app/templates/extra.yaml": config_map(a="1")})
    project.sync()
    assert project.get("configmaps/settings")["data"] == {"a": "1"}


def test_a_generated_value_is_set_once_kept_and_made_anew_on_request(project):
    project.commit(chart(secret=RANDOM_SECRET, user=USER))
    first = project.sync()
    original = password(project)
    assert [(item["path"], item["kept"]) for item in first.json["generated"]] == [
        ("data.password", False),
        ("metadata.annotations.checksum", False),
    ]

    project.commit({"app/values.yaml": "colour: red\n"})
    later = project.plan(**project.elsewhere())
    project.apply(later)
    project.delete("secrets/credentials")
    project.sync()
    assert list(later.fields) == ["data.colour"]
    assert password(project) == original

    renewed = project.sync(flags=["--regenerate", "Secret/credentials#data.password"])
    assert set(renewed.fields) == {"data.password", "metadata.annotations.checksum"}
    assert password(project) != original
    assert set(project.sync(flags=["--regenerate", "all"]).fields) == {"data.password", "metadata.annotations.checksum"}
    assert_hidden(project, [original, password(project)], first.text, renewed.text, project.run("render").out)


def test_a_value_that_holds_a_generated_one_keeps_it_and_follows_git(project):
    url = "  url: pg://user:{{ $password }}@{{ .Values.host }}\n"
    template = "{{ $password := randAlphaNum 24 }}\n" + RANDOM_SECRET.replace("randAlphaNum 24", "$password") + url
    project.commit(chart(secret=template) | {"app/values.yaml": "host: one"})
    project.sync()
    original = password(project)
    project.commit({"app/values.yaml": "host: two"})

    assert list(project.sync().fields) == ["data.url"]
    assert base64.b64decode(project.get("secrets/credentials")["data"]["url"]).decode() == f"pg://user:{original}@two"


def test_a_time_stamp_and_a_random_name_are_generated_too(project):
    stamped = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 'x-{{ randAlpha 6 | lower }}'}\ndata: {at:"
        " '{{ now | unixEpoch }}'}\n"
    )
    project.commit(chart(stamped=stamped))

    project.sync()

    assert len(project.names("configmaps")) == 1


def test_a_chart_that_needs_lookup_says_so_and_then_works(project, helm):
    project.commit(chart(secret=LOOKED_UP_SECRET, user=USER))
    project.apply(project.plan())
    original = password(project)
    project.commit({"app/values.yaml": "colour: red\n"})

    error = project.run("plan", code=1).err
    assert "you must provide your current password" in error
    assert "`helm.lookup: true`" in error

    project.configure(helm={"lookup": True})
    plan = project.sync()
    assert "Secret/credentials" not in plan.actions
    assert password(project) == original


def test_a_chart_with_lookup_installs_and_its_second_plan_is_empty(project, helm):
    group = f"{project.namespace}.example.com"
    project.configure(helm={"lookup": True})
    project.commit(
        chart(secret=LOOKED_UP_SECRET, widget=as_yaml(widget(group))) | {"app/crds/a.yaml": definition(group)}
    )

    plan = project.sync()

    assert_hidden(project, [password(project)], plan.text)


def test_a_chart_with_lookup_adopts_what_is_there(project, helm):
    project.configure(helm={"lookup": True})
    project.commit(chart(secret=LOOKED_UP_SECRET))
    project.kubectl("create", "secret", "generic", "credentials", "--from-literal=password=already-there")

    assert project.sync().actions == {"Secret/credentials": "adopt"}
    assert password(project) == "already-there"


def test_a_render_is_cached_by_commit_inputs_and_renderer_version(project):
    wrapper, calls = project.folder / "private" / "helm", project.folder / "private" / "calls"
    wrapper.parent.mkdir()
    real = shutil.which("helm", path=project.environment["PATH"])
    project.environment["PATH"] = f"{wrapper.parent}{os.pathsep}{project.environment['PATH']}"
    project.commit(chart(settings=as_yaml(config_map())))

    def renders(version="one", *flags):
        wrapper.write_text(f'#!/bin/sh\necho "$1" >> {calls}\n[ "$1" = version ] && echo {version}\nexec {real} "$@"\n')
        wrapper.chmod(0o755)
        calls.write_text("")
        project.plan(*flags, prepare=hold_the_api_list)
        return "template" in calls.read_text()

    assert renders()
    assert not renders()
    assert renders("two")
    assert renders("two", "--refresh")
    project.configure(helm={"values": {"a": 1}})
    assert renders("two")
    project.commit({"app/values.yaml": "b: 1\n"})
    assert renders("two")
