document.head.appendChild(document.createElement("style")).textContent = {{ styles | tojson }};
{{ galleries | tojson }}.forEach((content, index) => {
  document.querySelectorAll("section.gallery")[index].innerHTML = content;
});
