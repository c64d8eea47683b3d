"""The fake GitHub, with releases."""

from tests.support.fake_github import REPO, FakeGitHub
from tests.support.fake_http import Reply, page, refusal, route

UPLOADS = "/uploads/"


class GitHubWithReleases(FakeGitHub):
    def __init__(self, project, repository):
        super().__init__(project, repository)
        self.releases = []
        self.token = self.issue_token(writes=["contents"])

    @route("GET", f"{REPO}/releases")
    def _list_releases(self, request):
        return page(self.url, request, self.releases)

    @route("POST", f"{REPO}/releases", needs="contents")
    def _create_release(self, request):
        number = len(self.releases)
        urls = {
            "url": f"{self.url}{request.path}/{number}",
            "upload_url": f"{self.url}{UPLOADS}{number}{{?name,label}}",
        }
        self.releases.append(request.body | urls | {"assets": []})
        return Reply(201, self.releases[-1])

    @route("PATCH", f"{REPO}/releases/{{release_id}}", needs="contents")
    def _update_release(self, request, release_id):
        self.releases[int(release_id)].update(request.body)
        return Reply(200, self.releases[int(release_id)])

    @route("DELETE", f"{REPO}/releases/assets/{{asset_id}}", needs="contents")
    def _delete_asset(self, request, asset_id):
        self.releases[int(asset_id)]["assets"].clear()
        return Reply(204, b"")

    def _dispatch(self, request):
        """An upload goes to another host, and its body is not JSON. A release takes one here."""
        if not request.path.startswith(UPLOADS):
            return super()._dispatch(request)
        number = int(request.path.removeprefix(UPLOADS))
        if self._account(request) is None or self.releases[number]["assets"]:
            return refusal(422, "Validation Failed")
        url = f"{self.url}/repos/{self.repository}/releases/assets/{number}"
        self.releases[number]["assets"].append({"name": request.query["name"], "state": "uploaded", "url": url})
        self.uploaded = request.raw
        return Reply(201, self.releases[number]["assets"][0])
