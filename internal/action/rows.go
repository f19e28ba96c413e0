package action

// Table is a database's answer to a script.
type Table struct {
	// Columns and Rows are those of the last statement that returned any.
	Columns      []string `json:"columns"`
	Rows         [][]any  `json:"rows"`
	RowsAffected int64    `json:"rows_affected"`
	// Error is set if the database refused a statement, and so undid them all.
	Error *SQLError `json:"error,omitempty"`
}

// An SQLError is in the database's own words. Code is its SQLSTATE.
type SQLError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Detail  string `json:"detail,omitempty"`
	Hint    string `json:"hint,omitempty"`
}
