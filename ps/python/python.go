// Package python has the client module that a train phase puts on its Python workers' path.
package python

import _ "embed"

// ModuleFile is the name under which the module must be found.
const ModuleFile = "urmia.py"

// Module is its source.
//
//go:embed urmia.py
var Module []byte
