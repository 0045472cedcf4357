async def chunks(*pieces):
    for piece in pieces:
        if isinstance(piece, Exception):
            raise piece
        yield piece


async def content(bucket, path):
    async with bucket.read(path) as file:
        return file.read()


async def paths(bucket, prefix=""):
    return sorted([path async for path in bucket.list(prefix)])
