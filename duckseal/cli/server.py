CLIENT_OPTIONS = ()


def add_commands(commands):
    pass


def add_client_options(p):
    pass
