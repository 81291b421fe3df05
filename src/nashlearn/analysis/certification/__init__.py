"""Is the game co-coercive, and with what constant?"""
