package dotenv

import (
	"fmt"
	"strings"
	"testing"

	_ "example.com/yett/internal/channel/builtin"
	"example.com/yett/internal/rules/credential"
)

func TestDatabaseURLsAreImported(t *testing.T) {
	text := `DATABASE_URL="postgresql://app:k9%40Zq-41xw@db.example.com/shop?sslmode=require&schema=public"
DIRECT_URL=postgres://app:k9%40Zq-41xw@db.example.com:5432/shop
STAGING_URL=postgres://app:another-41xw@staging.example.com/shop
DB_PASSWORD=another-41xw
TEST_URL=postgres://postgres:postgres@localhost/test
TEMPLATE_URL=postgres://app:${PASSWORD}@db.example.com/shop
OPTIONS_URL=postgres://app:hunter2-41xw@db.example.com/shop?schema=billing
DISPUTED_URL=postgres://app:hunter2$41xw@db.example.com/shop
SLASH_URL=postgres://app:hunter2/41xw@db.example.com/shop
`
	f, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	proposals, _ := f.Propose()
	var got, vars []string
	for _, p := range proposals {
		got, vars = append(got, fmt.Sprint(p.Credential.Name, " ", p.Credential.Target, " ", string(p.Secret), " ", p.Credential.Env)), append(vars, p.Vars...)
	}
	if want := "shop postgres://app@db.example.com:5432/shop k9@Zq-41xw [DATABASE_URL DIRECT_URL]; " +
		"staging_url postgres://app@staging.example.com:5432/shop another-41xw [STAGING_URL]"; strings.Join(got, "; ") != want {
		t.Errorf("proposed %q", got)
	}
	skipped := fmt.Sprint(f.Skipped())
	for _, want := range []string{"7, OPTIONS_URL: the database's URL has an option", "8, DISPUTED_URL: some loaders expand", "9, SLASH_URL: it is not a valid URL"} {
		if !strings.Contains(skipped, want) || len(f.Skipped()) != 3 || strings.Contains(skipped, "hunter2") {
			t.Errorf("left alone %s, want %s", skipped, want)
		}
	}

	content, lingering := f.Replace(vars)
	want := strings.NewReplacer("k9%40Zq-41xw@", credential.Placeholder+"@", "another-41xw@", credential.Placeholder+"@").Replace(text)
	if string(content) != want || fmt.Sprint(lingering) != "[STAGING_URL]" {
		t.Errorf("left %v in\n%s", lingering, content)
	}
	again, _ := Parse(content)
	if proposals, _ := again.Propose(); len(proposals) > 0 {
		t.Errorf("a second import proposes %v", proposals)
	}
}
