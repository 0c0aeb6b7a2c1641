package disk

import "errors"

func openUnnamedFile(string) (descriptor int, err error) { return 0, errors.ErrUnsupported }

func linkUnnamedFile(int, string) error { return errors.ErrUnsupported }
