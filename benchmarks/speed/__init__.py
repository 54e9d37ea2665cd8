"""Everything that users wait for, each beside its floor: bare pygls, bare git or bare Python."""
