// Package console is the web console, embedded in the binary.
package console

import "net/http"

// Handler serves the console's files.
func Handler() http.Handler { return http.NotFoundHandler() }
