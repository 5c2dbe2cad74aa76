from conftest import ROOT, call


def build(source, out, *options):
    call("cmake", "-S", source, "-B", out, *options)
    call("cmake", "--build", out, "--parallel", "2")


def application(folder, finding_opdock="find_package(opdock 1 REQUIRED)", source=None, library="opdock::host"):
    folder.mkdir()
    (folder / "app.cpp").write_text(source or (ROOT / "examples" / "embed.cpp").read_text())
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n{finding_opdock}\n"
        f"add_executable(app app.cpp)\ntarget_link_libraries(app PRIVATE {library})\n"
    )
    return folder
