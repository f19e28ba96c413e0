package profile

import (
	"testing"

	"example.com/yett/internal/action"
)

const (
	oid        = "1111111111111111111111111111111111111111"
	uploadPack = "POST https://github.com/acme/app.git/git-upload-pack\nContent-Type: application/x-git-upload-pack-request\n\n0000"
)

func TestPush(t *testing.T) {
	push := func(m memory, git action.Git) Verdict {
		c, call := request(t, "POST https://github.com/Acme/app/git-receive-pack\nContent-Type: application/x-git-receive-pack-request\n\n0000")
		call.Git.Refs, call.Git.Options, call.Facts = git.Refs, git.Options, m.fact
		return For(c, call.URL).Classify(call)
	}
	moves := func(name string) action.RefUpdate { return action.RefUpdate{Name: name, Old: oid, New: oid} }
	v0, v2, none := memory{}, memory{}, memory{}
	v0.answer(t, "GET https://github.com/acme/app/info/refs?service=git-upload-pack", "001e# service=git-upload-pack\n00000099"+oid+" HEAD\x00ofs-delta symref=HEAD:refs/heads/trunk agent=git\n")
	v2.answer(t, uploadPack, "0051"+oid+" HEAD symref-target:refs/heads/trunk\n")
	for _, c := range []struct {
		known    memory
		refs     []action.RefUpdate
		class    Class
		sentence string
	}{
		{v0, []action.RefUpdate{moves("refs/heads/fix")}, Bounded, "Push the branch fix to Acme/app"},
		{v2, []action.RefUpdate{moves("refs/heads/fix")}, Bounded, "Push the branch fix to Acme/app"},
		{none, []action.RefUpdate{{Name: "refs/heads/fix", New: oid}}, Bounded, "Push the new branch fix to Acme/app"},
		{none, []action.RefUpdate{moves("refs/heads/fix")}, HighImpact, "Push to fix, which may be the default branch of Acme/app"},
		{v2, []action.RefUpdate{moves("refs/heads/fix"), moves("refs/heads/Trunk")}, HighImpact, "Push to Trunk, the default branch of Acme/app, in a push of 2 refs"},
		{v2, []action.RefUpdate{moves("refs/heads/main")}, HighImpact, "Push the branch main to Acme/app"},
		{v2, []action.RefUpdate{{Name: "refs/tags/v1", New: oid}}, HighImpact, "Push the tag v1 to Acme/app"},
		{v2, []action.RefUpdate{{Name: "refs/heads/fix", Old: oid}}, HighImpact, "Delete the branch fix of Acme/app"},
		{v2, []action.RefUpdate{{Name: "refs/heads/fix", Old: oid, New: oid, PossiblyForced: true}}, HighImpact, "Push the branch fix to Acme/app, perhaps overwriting its history"},
	} {
		v := push(c.known, action.Git{Refs: c.refs})
		if v.Action.Class != c.class || v.Sentence != c.sentence || (v.Scope.Key == app) != (c.class == Bounded) {
			t.Errorf("%v: %s, %q in %q", c.refs, v.Action.Class, v.Sentence, v.Scope.Key)
		}
	}
	if v := push(v2, action.Git{Refs: []action.RefUpdate{moves("refs/heads/fix")}, Options: []string{"merge_request.auto_merge"}}); v.Action.Class != HighImpact {
		t.Errorf("a push that asks for a merge is %s", v.Action.Class)
	}
	const lfs = "POST https://github.com/acme/app.git/info/lfs/objects/batch\nContent-Type: application/vnd.git-lfs+json\n\n"
	none.check(t, []example{
		{uploadPack, Routine, "Fetch acme/app", ""},
		{lfs + `{"operation": "download"}`, Routine, "", ""},
		{lfs + `{"operation": "upload"}`, Bounded, "", app},
		{"POST https://github.com/acme/app.git/Git-Receive-Pack/\n\n0000", HighImpact, "", ""},
	})
}
