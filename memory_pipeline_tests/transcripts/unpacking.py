import tarfile

import zstandard


def unpack(archive, folder):
    with zstandard.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        tar.extractall(folder, filter="data")
