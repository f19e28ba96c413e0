// Package builtin registers the channels that Yett ships, one line each. Import it
// wherever a gateway runs or a service file is read.
package builtin

import (
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/mcpcall"
	"example.com/yett/internal/channel/postgres"
	"example.com/yett/internal/channel/question"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/wire"
)

func init() {
	channel.Register(httpcall.Definition)
	channel.Register(sshcall.Definition)
	channel.Register(postgres.Definition)
	channel.Register(sshcall.Signing)
	channel.Register(mcpcall.Definition)
	channel.Register(question.Provide)
	channel.Register(question.Change)
	channel.Register(question.Review)
}

// Tools lists the MCP tools of every channel.
func Tools() (tools []wire.Tool) {
	for _, d := range channel.Registered() {
		tools = append(tools, d.Tools...)
	}
	return tools
}
