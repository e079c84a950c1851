"""A user's repository, config and shell."""

import base64
import copy
import json
import shutil
import subprocess

import yaml

from tests.support.process import Running

KEY = base64.b64encode(b"k" * 32).decode()
OTHER_KEY = base64.b64encode(b"o" * 32).decode()


def as_yaml(*objects):
    return yaml.safe_dump_all(objects, sort_keys=False, allow_unicode=True)


class Project:
    def __init__(self, folder, path, cluster, namespace):
        self.folder, self.cluster, self.namespace = folder, cluster, namespace
        self.repository = folder / "repository"
        self.repository.mkdir(parents=True)
        self.state = folder / ".kubeplan"
        self.environment = {"PATH": path, "HOME": str(folder / "home"), "KUBEPLAN_KEY": KEY}
        self.environment["KUBECONFIG"] = str(cluster.sandbox.kubeconfig if cluster else folder / "no-kubeconfig")
        self.config = {
            "repositories": {"platform": {"url": str(self.repository)}},
            "apps": {"shop": {"repository": "platform", "path": "app", "namespace": namespace}},
        }
        self.configure()
        self.git("init", "-q", "-b", "main")
        self._plans = 0

    def configure(self, app="shop", **settings):
        self.config["apps"].setdefault(app, {"namespace": self.namespace}).update(settings)
        (self.folder / "kubeplan.yaml").write_text(as_yaml(self.config))

    def configure_repository(self, **settings):
        self.config["repositories"]["platform"].update(settings)
        self.configure()

    def use_kubeconfig(self, cluster=None, user=None):
        config = copy.deepcopy(self.cluster.config)
        config["clusters"][0]["cluster"].update(cluster or {})
        config["users"][0]["user"] = user or config["users"][0]["user"]
        (self.folder / "kubeconfig").write_text(as_yaml(config))
        self.environment["KUBECONFIG"] = str(self.folder / "kubeconfig")

    def use_account(self, *rules):
        """Credentials with a Role in the app's namespace and nothing more."""
        self.kubectl("create", "serviceaccount", "deployer")
        self.post("roles", {"metadata": {"name": "deployer"}, "rules": list(rules)})
        self.kubectl(
            "create", "rolebinding", "deployer", "--role=deployer", f"--serviceaccount={self.namespace}:deployer"
        )
        self.use_kubeconfig(user={"token": self.kubectl("create", "token", "deployer").stdout.strip()})

    def git(self, *arguments, environment=None, folder=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = subprocess.run(
            ["git", *identity, *arguments],
            cwd=folder or self.repository,
            env=self.environment | (environment or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """A value is text, bytes, an object, a list of objects, or None to remove the file."""
        for name, content in files.items():
            file = self.repository / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                shutil.rmtree(file) if file.is_dir() else file.unlink()
            elif isinstance(content, str | bytes):
                file.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                file.write_text(as_yaml(*(content if isinstance(content, list) else [content])))

    def commit(self, files=None, message="Change the app", **options):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", message, **options)
        return self.git("rev-parse", "HEAD")

    def declare(self, *objects):
        """Commits the app with exactly these objects."""
        return self.commit({"app/objects.yaml": list(objects)})

    def start(self, *arguments, environment=None, prepare=None, folder=None):
        merged = {name: value for name, value in (self.environment | (environment or {})).items() if value is not None}
        return Running(arguments, merged, folder or self.folder, prepare)

    def run(self, *arguments, code=0, **options):
        result = self.start(*arguments, **options).wait()
        assert code is None or result.code == code, f"exit {result.code}\n{result.text}"
        return result

    def plan(self, *arguments, command="plan", **options):
        self._plans += 1
        file = self.folder / f"plan-{self._plans}.json"
        return PlanFile(file, self.run(command, *arguments, "-o", file, **options).out)

    def apply(self, plan, *arguments, **options):
        return self.run("apply", plan.file, "--timeout", "45s", *arguments, **options)

    def sync(self, *objects, flags=()):
        """Commits any objects, plans and applies, and checks that nothing is left to do."""
        if objects:
            self.declare(*objects)
        plan = self.plan(*flags)
        assert "differs from the plan" not in self.apply(plan).text
        self.assert_settled(*(flag for flag in flags[:1] if not flag.startswith("-")))
        return plan

    def rendered(self, *arguments, **options):
        """The data of the first object that Git declares."""
        return self.run("render", *arguments, "--format", "json", **options).json["items"][0]["data"]

    def assert_settled(self, *arguments):
        for flags in ((), ("--refresh",)):
            self.run("plan", *arguments, "--detailed-exitcode", *flags)

    def elsewhere(self, name="elsewhere"):
        """Options that make a run happen as if on another machine with the same key."""
        return {"environment": {"KUBEPLAN_STATE_DIR": str(self.folder / name)}}

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, **options)

    def get(self, what):
        return self.cluster.request("GET", self.cluster.path(self.namespace, what))

    def post(self, plural, body, manager="kubectl-create"):
        return self.cluster.request("POST", f"{self.cluster.path(self.namespace, plural)}?fieldManager={manager}", body)

    def patch(self, what, body, manager="kubectl-edit", kind="strategic-merge"):
        return self.cluster.request(
            "PATCH",
            f"{self.cluster.path(self.namespace, what)}?fieldManager={manager}",
            body,
            f"application/{kind}-patch+json",
        )

    def delete(self, what):
        self.cluster.request("DELETE", self.cluster.path(self.namespace, what), {"propagationPolicy": "Background"})

    def names(self, plural):
        names = (item["metadata"]["name"] for item in self.get(plural)["items"])
        return {name for name in names if not name.startswith(("kubeplan-", "kube-root-ca"))}

    def uid(self, what):
        return self.get(what)["metadata"]["uid"]

    def history(self, *arguments, **options):
        return self.run("history", *arguments, "--format", "json", **options).json


class PlanFile:
    def __init__(self, file, text):
        self.file, self.text = file, text
        self.json = json.loads(file.read_text())
        self.changes = self.json["changes"]

    @property
    def actions(self):
        return {f"{change['kind']}/{change['name']}": change["action"] for change in self.changes}

    @property
    def fields(self):
        return {field["path"]: field for change in self.changes for field in change["fields"]}

    @property
    def causes(self):
        return {path: (field["cause"], field["changed_by"]) for path, field in self.fields.items()}
